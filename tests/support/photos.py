"""The corpus's photos as MobileNet takes them."""

import csv

import numpy as np
from PIL import Image


def photo_rows(corpus, part):
    files = sorted((corpus / "data" / "photos" / part).glob("*.jpg"))
    rows = np.empty((len(files), 224, 224, 3), np.float32)
    for row, file in zip(rows, files, strict=True):
        with Image.open(file) as image:
            pixels = image.convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
        row[:] = np.asarray(pixels, np.float32) / 127.5 - 1
    return rows


def photo_labels(corpus):
    with (corpus / "data" / "photos" / "labels.csv").open(newline="") as file:
        return np.array([int(row["label"]) for row in csv.DictReader(file)])
