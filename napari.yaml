name: napari-qpai
display_name: qPAI
categories: [Image Processing, Measurement, Visualization, IO]
contributions:
  commands:
    - id: napari-qpai.dock
      title: Quantify with confidence
      python_name: napari_qpai.gui.dock:QpaiDock
    - id: napari-qpai.vessels
      title: Vessel network
      python_name: napari_qpai.gui.vessels.dock:VesselDock
    - id: napari-qpai.train
      title: Train and evaluate
      python_name: napari_qpai.gui.training.dock:TrainingDock
    - id: napari-qpai.mouse
      title: Open the simulated mouse
      python_name: napari_qpai.gui.sample:mouse_layers
    - id: napari-qpai.sample
      title: Open the simulated vessels
      python_name: napari_qpai.gui.sample:sample_layers
    - id: napari-qpai.read
      title: Open a photoacoustic scan
      python_name: napari_qpai.gui.reader:get_reader
    - id: napari-qpai.write
      title: Save with spacing, units and wavelengths
      python_name: napari_qpai.gui.writer:write_layer
    - id: napari-qpai.write_nrrd
      title: Save as NRRD
      python_name: napari_qpai.gui.writer:write_nrrd
    - id: napari-qpai.write_nifti
      title: Save as NIfTI
      python_name: napari_qpai.gui.writer:write_nifti
    - id: napari-qpai.write_folder
      title: Save each layer as OME-TIFF
      python_name: napari_qpai.gui.writer:write_layers
  widgets:
    - command: napari-qpai.dock
      display_name: Quantify with confidence
    - command: napari-qpai.vessels
      display_name: Vessel network
    - command: napari-qpai.train
      display_name: Train and evaluate
  sample_data:
    - command: napari-qpai.mouse
      key: mouse
      display_name: Simulated mouse with ground truth
    - command: napari-qpai.sample
      key: sample
      display_name: Simulated vessels with ground truth
  readers:
    - command: napari-qpai.read
      accepts_directories: true
      filename_patterns:
        ["*.tif", "*.tiff", "*.btf", "*.tf8", "*.nrrd", "*.nhdr", "*.nii", "*.nii.gz", "*.mat", "*.npy", "*.npz",
         "*.png", "*.jpg", "*.jpeg", "*.hdf5", "*.h5", "*.hdf", "*.he5", "*.msot"]
  writers:
    - command: napari-qpai.write
      display_name: OME-TIFF
      layer_types: [image]
      filename_extensions: [".ome.tif", ".ome.tiff", ".tif", ".tiff"]
    - command: napari-qpai.write
      display_name: OME-TIFF
      layer_types: [labels]
      filename_extensions: [".ome.tif", ".ome.tiff", ".tif", ".tiff"]
    - command: napari-qpai.write_nrrd
      display_name: NRRD
      layer_types: [image]
      filename_extensions: [".nrrd"]
    - command: napari-qpai.write_nrrd
      display_name: NRRD
      layer_types: [labels]
      filename_extensions: [".nrrd"]
    - command: napari-qpai.write_nifti
      display_name: NIfTI
      layer_types: [image]
      filename_extensions: [".nii.gz", ".nii"]
    - command: napari-qpai.write_nifti
      display_name: NIfTI
      layer_types: [labels]
      filename_extensions: [".nii.gz", ".nii"]
    - command: napari-qpai.write_folder
      display_name: Folder of OME-TIFF
      layer_types: ["image*", "labels*"]
      filename_extensions: []
