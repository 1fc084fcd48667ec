import pytest

from recsys_stream.files.events import EventFiles
from recsys_stream.files.rejects import open_rejects
from recsys_stream.files.settings import FileSettings
from recsys_stream.settings import FieldSettings, ModelSettings
from tests.support.event_files import events_of


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as an event file, and gives the named parts of each event."""

    def read(content, *parts, **settings):
        path = tmp_path / "events"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        fields = FieldSettings(**{name: settings.pop(name) for name in FieldSettings.model_fields if name in settings})
        files = FileSettings(**settings)
        with open_rejects(files.rejected, [path]) as rejects:
            chunks = list(EventFiles(ModelSettings(), fields, files, rejects).read(path))
        events = [event for chunk in chunks for event in events_of(chunk.batch)]
        picked = [tuple(event[part] for part in parts or ("user", "target")) for event in events]
        return [row[0] for row in picked] if len(parts) == 1 else picked

    return read
