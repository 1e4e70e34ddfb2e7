"""Telling channel data from an image, where a file does not say."""

from napari_qpai.io.stored import StoredImage


def is_channel_data(image: StoredImage) -> bool:
    return image.seems_raw
