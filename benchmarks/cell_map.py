"""How well the map of cells keeps phenotypes together, without being told of them.

Run `python -m benchmarks.cell_map`. The 3,277 nuclei in 16 classes were labelled by the MitoCheck
consortium (Neumann et al. 2010, CC BY 4.0).
"""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import data_folder, print_table
from napari_cellpheno.classifiers.cell_map import cluster, lay_out, principal_coordinates
from napari_cellpheno.features import feature_columns, measure_cells


def rows() -> Iterator[list[object]]:
    data = np.load(data_folder() / "phenotypes" / "mitocheck.npz")
    phenotypes = data["phenotype"]
    numbers = np.arange(1, len(phenotypes) + 1, dtype=np.int32)[:, None, None]
    image, mask = np.vstack(data["images"]), np.vstack((data["masks"] > 0) * numbers)
    table = measure_cells({"DNA": image}, {"Nuclei": mask})
    points = principal_coordinates(table[feature_columns(table)].to_numpy())
    lay_out(points[:20])  # compiles
    layouts = {
        "Ours": lay_out,
        "Two principal components": PCA(2).fit_transform,
        "No map: all components": lambda points: points,
        "scikit-learn's t-SNE": TSNE(random_state=0).fit_transform,
    }
    for name, layout in layouts.items():
        start = time.process_time()
        positions = layout(points)
        seconds = time.process_time() - start
        near = NearestNeighbors(n_neighbors=10).fit(positions).kneighbors(return_distance=False)
        alike = np.mean(phenotypes[near] == phenotypes[:, None])
        agreement = adjusted_mutual_info_score(phenotypes, cluster(positions, 16))
        yield [name, f"{alike:.0%}", f"{agreement:.2f}", f"{seconds:.2f} s"]


def main() -> None:
    print_table(["Map", "Neighbours of the same class", "Clusters against classes", "CPU"], rows())


if __name__ == "__main__":
    main()
