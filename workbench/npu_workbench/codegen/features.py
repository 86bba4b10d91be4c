from npu_workbench.codegen.signal.features import Features, generate_features

__all__ = ["Features", "generate_features"]
