"""What the studio does behind its page."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from conftest import FIXTURES, levels, load, photo
from hypothesis import given
from hypothesis import strategies as st

from pipeline_styldiff.bundled import BUNDLED, PAINTING, SAMPLE_PHOTOS, STYLES
from pipeline_styldiff.files.reading import load_picture
from pipeline_styldiff.painters.thin import ThinPainter
from pipeline_styldiff.studio import remembering, served, sharing
from pipeline_styldiff.studio.masks import mask_of
from pipeline_styldiff.studio.shelf import OWNERS_HOME, Shelf
from pipeline_styldiff.studio.trainer import Trainer
from pipeline_styldiff.studio.turns import Superseded, Turn, Turns
from pipeline_styldiff.studio.workshop import Look, Source, Workshop

SHARES = st.floats(-0.5, 1.5)
STROKES = st.fixed_dictionaries(
    {"width": st.floats(0.01, 0.3), "erases": st.booleans(), "points": st.lists(st.tuples(SHARES, SHARES), min_size=1)}
)


@pytest.fixture
def workshop():
    return Workshop(torch.device("cpu"))


def look_of(folder):
    return Look(Source.of_style(folder))


def test_requests_at_once_do_not_mix_styles(tiny_style, other_style, workshop):
    styles = [tiny_style, other_style] * 4
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda style: workshop.paint(photo(), look_of(style)), styles))
    wanted = {style: load(style)(photo())[0][0] for style in styles[:2]}
    assert all(levels(result, wanted[style]) == 0 for result, style in zip(results, styles, strict=True))
    blended = load(tiny_style)(photo(), styles=styles[:2], style_weights=[3, 1])[0][0]
    look = Look(Source.of_style(tiny_style), other=Source.of_style(other_style), share=0.25)
    assert levels(workshop.paint(photo(), look), blended) == 0


@given(st.permutations(range(5)))
def test_only_a_pages_latest_request_is_wanted_in_whatever_order_they_arrive(moments):
    turns = Turns()
    other = turns.take("another page", -1)
    taken = {moment: turns.take("page", moment) for moment in moments}
    assert [moment for moment, turn in taken.items() if turn.wanted()] == [4] and other.wanted()


@pytest.mark.parametrize("calls", [1, 2, 3, 30, 300])
def test_work_that_is_stopped_anywhere_leaves_the_next_picture_right(calls, tiny_style, workshop):
    answers = iter([True] * calls)
    with pytest.raises(Superseded):
        workshop.paint(photo(), look_of(tiny_style), Turn(lambda: next(answers, False)))
    assert torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    assert levels(workshop.paint(photo(), look_of(tiny_style)), load(tiny_style)(photo())[0][0]) == 0


def test_a_closed_workshop_paints_no_more(tiny_style, workshop):
    workshop.close()
    with pytest.raises(Superseded):
        workshop.paint(photo(), look_of(tiny_style))


def test_a_thumbnail_gives_way_and_is_painted_afterwards(tiny_style, workshop):
    begun, order = threading.Event(), []

    def slowly():
        begun.set()
        time.sleep(0 if order else 0.05)
        return True

    with ThreadPoolExecutor(1) as pool:
        thumbnail = pool.submit(workshop.paint_when_idle, photo(), look_of(tiny_style), Turn(slowly))
        begun.wait()
        time.sleep(0.2)
        result = workshop.paint(photo(), look_of(tiny_style))
        order.append(thumbnail.done())
    assert order == [False] and levels(thumbnail.result(), result) == 0


@given(st.lists(STROKES | st.sampled_from(["fill", "invert"]), max_size=4))
def test_masks_invert_and_fill(marks):
    plain, inverted, filled = (np.asarray(mask_of([*marks, *more], (60, 40))) for more in ([], ["invert"], ["fill"]))
    assert plain.shape == (40, 60) and (plain == 255 - inverted).all() and filled.min() == 255


@given(st.text(max_size=200))
def test_any_name_gives_one_plain_folder(name):
    folder = served.file_name(name)
    assert 0 < len(folder.encode()) <= 100 and not set(folder) & set('/\\.:*?"<>|\0\n ')


def test_a_page_can_name_only_uploads_and_they_go_when_they_are_old(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(uploads := tmp_path / "uploads"))
    uploads.mkdir()
    for file in (tmp_path / "secret.png", upload := uploads / "photo.png"):
        photo().save(file)
    for named in (tmp_path / "secret.png", uploads / "../secret.png", uploads, None, {}):
        with pytest.raises(ValueError, match="Drop it in again"):
            served.file_of(named, "photo")
    served.delete_old_files()
    assert served.file_of(str(upload), "photo") == upload
    monkeypatch.setattr(served, "KEPT_SECONDS", -1)
    served.delete_old_files()
    assert not upload.exists() and (tmp_path / "secret.png").exists()


def test_a_painting_that_takes_anothers_place_is_read_anew(tmp_path):
    seen = []
    for name in ("cat", "owl"):
        photo(name=name).save(file := tmp_path / "painting.png")
        seen.append((Source.of_painting(file), served.file_for_the_screen(file, 32)))
        assert levels(served.picture_in(file), photo(name=name)) == 0
        time.sleep(0.05)
    assert all(first != second for first, second in zip(*seen, strict=True))


def test_stored_notes_and_runs_open(tmp_path):
    shutil.copytree(FIXTURES / "studio-1", tmp_path, dirs_exist_ok=True)
    shelf = Shelf(tmp_path, [], public=False)
    older, renamed = entries = shelf.own(OWNERS_HOME)
    assert (older.name, renamed.name, renamed.notes["pushed_to"]) == ("my <b>own", "🌊", "user/sea")
    assert [x.state for x in Trainer(tmp_path).statuses([x.folder for x in entries])] == ["stopped", "crashed"]
    public = Shelf(tmp_path, [], public=True)
    assert public.own(public.home("0" * 32)) == [older]
    (renamed.folder / "studio.json").write_text('{"format_version": 2}')
    with pytest.raises(ValueError, match="later release"):
        renamed.note(name="other")


def test_a_run_that_is_stopped_before_it_begins_is_not_called_a_crash(tmp_path):
    trainer = Trainer(tmp_path)
    trainer.start(folder := tmp_path / "styles/early", photo(), name="early")
    assert trainer.statuses([folder])[0].state == "running"
    trainer.stop(folder)
    assert trainer.statuses([folder])[0].text == "Stopped. Continue starts it again."
    with pytest.raises(ValueError, match="does not train"):
        Trainer(tmp_path, allowed=False).start(folder)


@pytest.mark.parametrize("text", ["", "name", "name:", ":password", "a:b\nc"])
def test_a_bad_file_of_logins_is_refused(text, refused, tmp_path):
    (tmp_path / "logins").write_text(text)
    assert "a name, a colon and a password" in refused("studio", "--logins", tmp_path / "logins")


def test_what_strangers_may_not_do(tiny_style, hub_and_real_base, workshop, tmp_path):
    own, public = (Shelf(tmp_path / str(public), [], public) for public in (False, True))
    hub, home = hub_and_real_base, public.home("../elsewhere")
    assert public.home(OWNERS_HOME) != OWNERS_HOME and public.home(home) == home != public.home(home, "name")
    hub.add_folder("user/tiny", tiny_style)
    entry = sharing.fetch(own, workshop, OWNERS_HOME, "user/tiny", "")
    assert levels(workshop.paint(photo(), look_of(entry.folder)), load(tiny_style)(photo())[0][0]) == 0
    with pytest.raises(ValueError, match="token"):
        sharing.push(public, entry, "user/other", "", private=True, replace=False)
    assert list(hub.repos) == ["user/tiny"]
    with pytest.raises(ValueError, match="usual base"):
        sharing.fetch(public, workshop, home, "user/tiny", "")
    hub.add_folder("user/starry", STYLES["starry"])
    key = sharing.fetch(public, workshop, home, "user/starry", "").key
    assert public.style(home, key).folder.parent.name == home
    with pytest.raises(ValueError, match="not in your gallery"):
        public.style(public.home(None), key)
    hub.repos["user/starry"]["private"] = True
    with pytest.raises(OSError, match="cannot be fetched"):
        sharing.fetch(public, workshop, public.home(None), "user/starry", "")
    with pytest.raises(ValueError, match="not a Hub id"):
        sharing.fetch(own, workshop, OWNERS_HOME, str(tiny_style), "")


def counted(monkeypatch, kind):
    calls, paint = [], kind.reverse_step
    monkeypatch.setattr(kind, "reverse_step", lambda *arguments: calls.append(1) or paint(*arguments))
    return calls


def test_finishing_dials_reuse_the_strokes_and_give_the_pipelines_own_picture(tiny_style, workshop, monkeypatch):
    mask = photo().convert("L")
    turns = [{}, {"strength": 0.5}, {"preserve_color": 1}, {"mask_image": mask}, {"surface": 0}, {}]
    wanted = [load(tiny_style)(photo(), **dials)[0][0] for dials in turns]
    calls = counted(monkeypatch, ThinPainter)
    for dials, own in zip(turns, wanted, strict=True):
        assert levels(workshop.paint(photo(), look_of(tiny_style), **dials), own) == 0
    assert len(calls) == 1


def test_a_preview_shows_the_tones_without_new_strokes_and_leaves_the_result_exact(workshop, monkeypatch):
    look, picture = Look(Source.of_style(BUNDLED["starry"])), load_picture(SAMPLE_PHOTOS[0]).resize((96, 64))
    usual, wanted = (workshop.ready(look)[0](picture, preserve_tones=x)[0][0] for x in (0, 1))
    calls = counted(monkeypatch, ThinPainter)
    previews = [workshop.paint(picture, look, preview=True, preserve_tones=x) for x in (0.5, 0, 1)]
    assert len(calls) == 1
    assert levels(previews[1], usual) == 0
    assert levels(previews[2], wanted) < levels(usual, wanted) / 3
    assert levels(workshop.paint(picture, look, preserve_tones=1), wanted) == 0


def test_remembered_strokes_never_stand_in_for_others(tiny_style, other_style, workshop):
    one, other = Source.of_style(tiny_style), Source.of_style(other_style)
    looks = [Look(one), Look(other), Look(one, seed=1), *(Look(one, other=other, share=x) for x in (0, 1, 0.2, 0.7))]
    looks += [Look(Source.of_style(BUNDLED["any"]), painting) for painting in (PAINTING, SAMPLE_PHOTOS[0])]
    wishes = [(photo(), look, {}) for look in looks] + [(photo().rotate(180), Look(one), {})]
    wishes += [(photo(), Look(one), dials) for dials in ({"preserve_tones": 0.5}, {"brush_size": 2})]
    for picture, look, dials in wishes * 2:
        pipe, options, seed = workshop.ready(look)
        wanted = pipe(picture, generator=seed and torch.Generator().manual_seed(seed), **options, **dials)[0][0]
        assert levels(workshop.paint(picture, look, **dials), wanted) == 0


def test_a_blend_is_the_same_when_only_its_first_style_is_remembered(tiny_style, other_style, workshop):
    look = Look(Source.of_style(tiny_style), other=Source.of_style(other_style))
    first = workshop.paint(photo(), look)
    del workshop.memory.strokes[list(workshop.memory.strokes)[1]]
    assert levels(workshop.paint(photo(), look), first) == 0


def test_strokes_too_large_to_keep_are_painted_all_the_same(tiny_style, monkeypatch):
    monkeypatch.setattr(remembering, "KEPT_BYTES", 100)
    workshop = Workshop(torch.device("cpu"))
    assert levels(workshop.paint(photo(), look_of(tiny_style)), load(tiny_style)(photo())[0][0]) == 0
    assert not workshop.memory.strokes
