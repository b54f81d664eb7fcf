from typing import Any, ClassVar, Sequence

from provision.agent.fields import BOOL, TEXT, Choice, default, required
from provision.agent.modules._shared.copying import CopyingModule
from provision.agent.sources import TEMPLATE
from provision.agent.steps import Steps
from provision.agent.view import View


class _Newline(Choice):
    """Takes a line end itself, or its backslash escape."""

    def parse(self, value: Any) -> str:
        escaped = super().parse(str(value).replace("\r", "\\r").replace("\n", "\\n"))
        return escaped.replace("\\r", "\r").replace("\\n", "\n")


class Template(CopyingModule):
    """Render a Jinja file with the task's variables, and put the result on the target.

    Example:
        - template: {src: job.sbatch.j2, dest: ~/bin/job.sbatch, mode: "0750"}
    """

    idle: ClassVar[Sequence[str]] = ("remote_src", "decrypt", "local_follow")  # copy's, which Ansible lets through

    src = required(TEMPLATE, "The template, in UTF-8, looked for in `templates/`.")
    output_encoding = default(TEXT, "utf-8", "The encoding of the file that is written.")
    newline_sequence = default(_Newline("\\n", "\\r", "\\r\\n"), "\\n", "The line end of the file that is written.")
    trim_blocks = default(BOOL, True, "Drop the first newline after a block tag.")
    lstrip_blocks = default(BOOL, False, "Drop the spaces and tabs between the start of a line and a block tag.")
    block_start_string = default(TEXT, "{%", "What opens a block tag.")
    block_end_string = default(TEXT, "%}", "What closes a block tag.")
    variable_start_string = default(TEXT, "{{", "What opens an expression.")
    variable_end_string = default(TEXT, "}}", "What closes an expression.")
    comment_start_string = default(TEXT, "{#", "What opens a comment.")
    comment_end_string = default(TEXT, "#}", "What closes a comment.")

    def converge(self, view: View) -> Steps:
        return self.put(view, self.src.items[0], self.src.path)
