"""The napari plugin. Nothing else imports napari or Qt."""
