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
    - id: napari-qpai.sample
      title: Open the sample scan
      python_name: napari_qpai.gui.sample:sample_layers
    - id: napari-qpai.read
      title: Open a photoacoustic scan
      python_name: napari_qpai.gui.reader:get_reader
    - id: napari-qpai.write
      title: Save with spacing, units and wavelengths
      python_name: napari_qpai.gui.writer:write_layer
  widgets:
    - command: napari-qpai.dock
      display_name: Quantify with confidence
    - command: napari-qpai.vessels
      display_name: Vessel network
    - command: napari-qpai.train
      display_name: Train and evaluate
  sample_data:
    - command: napari-qpai.sample
      key: sample
      display_name: Simulated vessels with ground truth
