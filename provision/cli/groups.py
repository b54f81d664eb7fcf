from __future__ import annotations

import click


class FlagsFirst(click.Group):
    """Lets a command's flags also stand before its name, as in `provision -l new_user run onboarding.yml`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0].startswith("-") and args[0] not in ("-h", "--help", "--version"):
            index = self._index_of_command(ctx, args)
            args = args if index is None else [args[index], *args[:index], *args[index + 1 :]]
        return super().parse_args(ctx, args)

    def _index_of_command(self, ctx: click.Context, args: list[str]) -> int | None:
        for index, word in enumerate(args):
            if (command := self.get_command(ctx, word)) and args[index - 1] not in _valued_flags(command):
                return index
        return None


def _valued_flags(command: click.Command) -> set[str]:
    if isinstance(command, click.Group):
        return {flag for inner in command.commands.values() for flag in _valued_flags(inner)}
    options = [option for option in command.params if isinstance(option, click.Option)]
    return {flag for option in options if not option.is_flag and not option.count for flag in option.opts}
