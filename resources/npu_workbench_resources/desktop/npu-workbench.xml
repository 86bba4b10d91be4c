<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-npu-workbench-project">
    <comment>NPU Workbench project</comment>
    <sub-class-of type="text/plain"/>
    <icon name="npu-workbench"/>
    <glob pattern="*.npuproj"/>
  </mime-type>
</mime-info>
