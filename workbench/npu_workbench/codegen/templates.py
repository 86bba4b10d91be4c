"""The templates in resources/kernels and resources/templates/c."""

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from npu_workbench.codegen import syntax
from npu_workbench_resources import FOLDER

_TEMPLATES = Environment(
    loader=FileSystemLoader([FOLDER / "kernels", FOLDER / "templates" / "c"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(
    remark=syntax.remark,
    literal=syntax.literal,
    initializer=syntax.initializer,
    folded=syntax.folded,
)


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.j2").render(values)
