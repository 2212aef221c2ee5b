"""A motion planner (RRT) that grows a tree of poses round an obstacle."""

import numpy as np

import nearmost

START, GOAL, STEP = np.array([0.1, 0.1]), np.array([0.9, 0.9]), 0.02
rng = np.random.default_rng(0)

poses = nearmost.DynamicIndex(columns=2)
parents = {poses.add(START): None}

while poses.query(GOAL).distances[0] > STEP:
    target = rng.random(2)
    (distance,), (nearest,) = poses.query(target)
    origin = poses.rows(nearest)
    pose = origin + (target - origin) * min(1, STEP / distance)
    if np.linalg.norm(pose - 0.5) > 0.3:  # The obstacle is a disc in the middle.
        parents[poses.add(pose)] = nearest

path = [poses.query(GOAL).indices[0]]
while parents[path[-1]] is not None:
    path.append(parents[path[-1]])
assert np.array_equal(poses.rows(path[-1]), START)
print(f"a path of {len(path)} poses, out of {len(poses)} tried")
