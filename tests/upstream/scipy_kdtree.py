"""SciPy's installed KD-tree tests, run on nearmost.spatial."""

from swap import run

from nearmost import spatial

NODES = "SciPy's internals: it reads the nodes of SciPy's tree"

run(
    modules=["scipy.spatial.tests.test_kdtree"],
    swaps={"scipy.spatial.KDTree": spatial.KDTree, "scipy.spatial.cKDTree": spatial.cKDTree},
    exceptions={
        "test_ckdtree_view": NODES,
        "test_kdtree_comparisons": NODES,
        "test_kdtree_duplicated_inputs": NODES,
        "test_kdtree_tree_access": NODES,
        "test_kdtree_weights": "SciPy's internals: it calls the private _build_weights",
        "test_query_pairs_eps": "an approximation: it expects eps to add pairs beyond the radius",
        "test_ckdtree_parallel": (
            "our contract: workers=-1 follows affinity and quota, so a broken os.cpu_count is "
            "no error"
        ),
    },
)
