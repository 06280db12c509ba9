import pytest
from PIL import Image

from shapeopt.cad import limits, read_shape
from shapeopt.errors import InputError


def test_file_over_size_limit_is_refused(tmp_path):
    with (tmp_path / "big.svg").open("wb") as file:
        file.truncate(limits.MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="limit of 20,000,000 bytes"):
        read_shape(tmp_path / "big.svg")


def test_entities_are_counted_before_they_are_loaded(write_text):
    path = write_text(
        "many.dxf", "0\nSECTION\n2\nENTITIES\n" + "0\nLINE\n" * (limits.MAX_ENTITIES + 1)
    )
    with pytest.raises(InputError, match="limit of 500,000 entities"):
        read_shape(path)


@pytest.mark.parametrize(
    ("levels", "copies", "cause"),
    [(70, 1, "nested blocks"), (12, 10, "expanded"), (5, 10, "points")],
)
def test_blocks_are_measured_before_they_are_expanded(write_dxf, levels, copies, cause):
    def draw_blocks(space):
        space.doc.blocks.new("0").add_circle((0, 0), 1)
        for level in range(levels):
            block = space.doc.blocks.new(str(level + 1))
            block.add_blockref(str(level), (0, 0)).grid((copies, 1), (3 * 10**level, 0))
        space.add_blockref(str(levels), (0, 0))

    with pytest.raises(InputError, match=cause):
        read_shape(write_dxf(draw_blocks))


def test_recursive_block_is_refused(write_dxf):
    def draw_blocks(space):
        space.doc.blocks.new("A").add_blockref("A", (1, 0))
        space.add_blockref("A", (0, 0))

    with pytest.raises(InputError, match="contains itself"):
        read_shape(write_dxf(draw_blocks))


def test_use_is_measured_before_it_is_expanded(write_text):
    groups = "".join(f'<g id="g{k + 1}">' + f'<use href="#g{k}"/>' * 10 + "</g>" for k in range(9))
    with pytest.raises(InputError, match="expanded"):
        read_shape(write_text("a.svg", f'<svg><circle id="g0" r="1"/>{groups}</svg>'))
    with pytest.raises(InputError, match="nested"):
        read_shape(write_text("a.svg", '<svg><g id="a"><use href="#a"/></g></svg>'))


def test_an_image_is_measured_before_it_is_decoded(tmp_path):
    Image.new("1", (9000, 8000)).save(tmp_path / "big.png")
    with pytest.raises(InputError, match="limit of 64,000,000 pixels"):
        read_shape(tmp_path / "big.png")
