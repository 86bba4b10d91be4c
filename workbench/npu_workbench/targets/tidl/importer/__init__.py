"""The steps of TI's importer that decide what is offloaded."""
