// Exact nearest-neighbour search: every index and every built-in metric.
#pragma once

#include "nearmost/ball_tree.hpp"
#include "nearmost/brute_force.hpp"
#include "nearmost/count_pairs.hpp"
#include "nearmost/dynamic_index.hpp"
#include "nearmost/index.hpp"
#include "nearmost/kd_tree.hpp"
#include "nearmost/kernel_density.hpp"
#include "nearmost/metrics.hpp"
#include "nearmost/neighbor_list.hpp"
#include "nearmost/precomputed.hpp"
#include "nearmost/save_load.hpp"
