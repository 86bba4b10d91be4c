"""The folder for edgeai-tidl-tools. folder.py puts it together."""
