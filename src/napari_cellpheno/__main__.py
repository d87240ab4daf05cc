from napari_cellpheno.cli import main

main()
