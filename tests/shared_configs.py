"""Sharing Hydra's work between tests, which would otherwise be a third of their time.

Commands with the same choices of groups get copies of one composed tree. Hydra still applies each command's own
values, and a command in a process of its own is composed from scratch. Hydra's minor version is pinned.
"""

import copy
from dataclasses import replace

from hydra._internal import config_loader_impl
from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.defaults_list import Overrides
from hydra.core.config_store import ConfigStore

_loader = config_loader_impl.ConfigLoaderImpl
_load, _store = ConfigRepository.load_config, ConfigStore.store
_list_defaults, _compose = config_loader_impl.create_defaults_list, _loader._compose_config_from_defaults_list
_files, _lists, _trees = {}, {}, {}


def share(patch=setattr):
    patch(ConfigStore, "store", _stored)
    patch(ConfigRepository, "load_config", _loaded)
    patch(CachingConfigRepository, "__init__", _without_a_copy_of_every_config)
    patch(config_loader_impl, "create_defaults_list", _defaults)
    patch(_loader, "_compose_config_from_defaults_list", _tree)


def unshare(patch):
    patch(ConfigRepository, "load_config", _load)
    patch(config_loader_impl, "create_defaults_list", _list_defaults)
    patch(_loader, "_compose_config_from_defaults_list", _compose)


def _stored(store, name, node, group=None, *more, **named):
    _store(store, name, node, group, *more, **named)
    path = f"{group}/{name}" if group else name
    _files.pop(path, None)
    for key, listed in list(_lists.items()):
        if any(default.config_path == path for default in listed.defaults):
            del _lists[key]
    for key in [key for key in _trees if any(own == path for own, _ in key)]:
        del _trees[key]


def _loaded(repository, config_path):
    if _files.get(config_path) is None:
        _files[config_path] = _load(repository, config_path)
    return copy.deepcopy(_files[config_path])


def _without_a_copy_of_every_config(repository, delegate):
    repository.delegate, repository.cache = copy.copy(delegate), {}


def _defaults(repo, config_name, overrides_list, **options):
    values = Overrides(repo=repo, overrides_list=overrides_list).config_overrides
    choices = [override.input_line for override in overrides_list if not any(override is own for own in values)]
    if (key := (config_name, *choices, *options.values())) not in _lists:
        _lists[key] = _list_defaults(repo, config_name, overrides_list, **options)
    return replace(_lists[key], config_overrides=values)


def _tree(loader, defaults, repo):
    if (key := tuple((default.config_path, default.package) for default in defaults)) not in _trees:
        _trees[key] = _compose(loader, defaults, repo)
    return copy.deepcopy(_trees[key])
