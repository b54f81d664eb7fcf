"""Who and where: targets, their groups and their variables."""
