name: napari-cellpheno
display_name: CellPheno
categories: [Segmentation, Measurement, Annotation]
contributions:
  commands:
    - id: napari-cellpheno.plate_widget
      title: Open, segment and measure a plate
      python_name: napari_cellpheno.widgets.plate.dock:PlateDock
    - id: napari-cellpheno.phenotype_widget
      title: Label and classify cells
      python_name: napari_cellpheno.widgets.phenotypes.dock:PhenotypeDock
    - id: napari-cellpheno.gallery_widget
      title: Find cells to label across the screen
      python_name: napari_cellpheno.widgets.gallery.dock:GalleryDock
    - id: napari-cellpheno.explore_widget
      title: Plot, map, gate and inspect single cells
      python_name: napari_cellpheno.widgets.explore.dock:ExploreDock
    - id: napari-cellpheno.results_widget
      title: Wells, hits, dose response, audit and report
      python_name: napari_cellpheno.widgets.results.dock:ResultsDock
    - id: napari-cellpheno.study_widget
      title: Compare classifiers on your cells
      python_name: napari_cellpheno.widgets.study.dock:StudyDock
    - id: napari-cellpheno.read
      title: Open a plate or a CellPheno project
      python_name: napari_cellpheno.widgets.reader:get_reader
    - id: napari-cellpheno.write_layer
      title: Save a Labels layer with its phenotypes and measurements
      python_name: napari_cellpheno.widgets.layer_files:write_layer
    - id: napari-cellpheno.sample
      title: Open the synthetic demo plate
      python_name: napari_cellpheno.widgets.reader:sample_field
    - id: napari-cellpheno.stacks
      title: Open the synthetic stacks of protein patterns
      python_name: napari_cellpheno.widgets.reader:sample_stack
  widgets:
    - command: napari-cellpheno.plate_widget
      display_name: Plate
    - command: napari-cellpheno.phenotype_widget
      display_name: Phenotypes
    - command: napari-cellpheno.gallery_widget
      display_name: Gallery
    - command: napari-cellpheno.explore_widget
      display_name: Explore
    - command: napari-cellpheno.results_widget
      display_name: Results
    - command: napari-cellpheno.study_widget
      display_name: Compare classifiers
  readers:
    - command: napari-cellpheno.read
      accepts_directories: true
      filename_patterns: ["*.cellpheno", "*.cellpheno.zip", "*.cells.tif", "*.czi", "*.nd2", "*.lif"]
  writers:
    - command: napari-cellpheno.write_layer
      display_name: cells with their phenotypes
      layer_types: [labels]
      filename_extensions: [".cells.tif"]
  sample_data:
    - command: napari-cellpheno.sample
      key: demo
      display_name: Demo plate (synthetic)
    - command: napari-cellpheno.stacks
      key: stacks
      display_name: Protein patterns in 3D (synthetic)
