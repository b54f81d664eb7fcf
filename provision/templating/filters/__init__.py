"""Ansible's filters. Jinja's own apply wherever this has none of the name.

A filter gets no undefined argument (see environment.py), and a generator that it returns becomes a list.
"""

from provision.templating.catalog import Catalog

FILTERS = Catalog(
    __name__,
    dates="strftime to_datetime",
    encodings="b64decode b64encode checksum hash md5 password_hash sha1 to_uuid unvault urldecode urlsplit vault",
    json_text="from_json json_query to_json to_nice_json",
    lists="combinations difference extract flatten intersect permutations product random shuffle subelements "
    "symmetric_difference union unique zip zip_longest",
    logic="bool mandatory ternary type_debug",
    mappings="combine dict2items items2dict rekey_on_member",
    numbers="human_readable human_to_bytes log pow root",
    paths="basename commonpath dirname expanduser expandvars fileglob normpath path_join realpath relpath splitext "
    "win_basename win_dirname win_splitdrive",
    text="comment quote regex_escape regex_findall regex_replace regex_search split",
    yaml_text="from_yaml from_yaml_all to_nice_yaml to_yaml",
)
