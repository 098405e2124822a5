"""Tables of every kind, split into partitions that workers read in chunks."""

from scheffe.storage.sources.files import SourceFile
from scheffe.storage.sources.partition import Partition
from scheffe.storage.sources.request import Request
from scheffe.storage.sources.source import Source, list_source, open_source

__all__ = ["Partition", "Request", "Source", "SourceFile", "list_source", "open_source"]
