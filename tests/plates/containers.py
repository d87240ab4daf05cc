"""Small OME, Micro-Manager, CZI, ND2 and LIF files, written as their makers lay them out."""

import json
import struct
from xml.sax.saxutils import quoteattr

import numpy as np
import tifffile

OME = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{}">{}</OME>'


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(1, 4000, shape, np.uint16)


def ome_image(number, planes, names=("DAPI", "GFP"), size=0.5):
    """An image of 6 × 8 pixels. `planes` gives a file and a page for each (t, c, z)."""
    times, channels, depth = np.max(list(planes), axis=0) + 1
    named = "".join(f'<Channel Name="{name}" SamplesPerPixel="1"/>' for name in names)
    data = "".join(
        f'<TiffData FirstT="{t}" FirstC="{c}" FirstZ="{z}" IFD="{page}" PlaneCount="1">'
        f'<UUID FileName="{file}">urn:uuid:{file}</UUID></TiffData>'
        for (t, c, z), (file, page) in planes.items()
    )
    return (
        f'<Image ID="Image:{number}"><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="8" '
        f'SizeY="6" SizeZ="{depth}" SizeC="{channels}" SizeT="{times}" PhysicalSizeX="{size}" '
        f'PhysicalSizeZ="2">{named}{data}</Pixels></Image>'
    )


def ome_plate(wells, name=""):
    """A plate, from the row and column (from 0) of each image's number."""
    listed = "".join(
        f'<Well Row="{row}" Column="{column}"><WellSample><ImageRef ID="Image:{number}"/>'
        "</WellSample></Well>"
        for number, (row, column) in wells.items()
    )
    return f'<Plate Name="{name}">{listed}</Plate>'


def write_ome(path, pages, body):
    with tifffile.TiffWriter(path, ome=False) as writer:
        for i, page in enumerate(pages):
            text = None if i else OME.format(path.name, body)
            writer.write(page, description=text, metadata=None)


def _micromanager_pages(start, planes, records):
    """Pages that each have 13 tags, then pixels, then a record; and where each page starts."""
    body, offsets = b"", []
    for plane, record in zip(planes, records, strict=True):
        offset = start + len(body)
        text = json.dumps(record).encode().ljust(200)
        after = offset + 162 + plane.nbytes
        tags = [
            *((code, 4, 1, value) for code, value in ((256, 8), (257, 6))),
            *((code, 3, 1, value) for code, value in ((258, 16), (259, 1), (262, 1))),
            (273, 4, 1, offset + 162),
            (277, 3, 1, 1),
            (278, 3, 1, 6),
            (279, 4, 1, plane.nbytes),
            (282, 5, 1, after),
            (283, 5, 1, after),
            (296, 3, 1, 3),
            (51123, 2, len(text), after + 8),
        ]
        following = after + 8 + len(text) if len(offsets) + 1 < len(records) else 0
        body += struct.pack("<H", 13) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        body += (
            struct.pack("<I", following) + plane.tobytes() + struct.pack("<II", 10_000, 1) + text
        )
        offsets.append(offset)
    return body, offsets


def write_mmstack(folder, pixels, labels, size=0.65):
    """A file for each position of (position, t, c, z, y, x) pixels."""
    positions, frames, channels, slices = pixels.shape[:4]
    summary = {"MicroManagerVersion": "2.0", "Prefix": "a", "ChNames": ["Cy5", "DAPI"]}
    summary |= {"Positions": positions, "Frames": frames, "Channels": channels, "Slices": slices}
    text = json.dumps(summary | {"z-step_um": -1.5}).encode().ljust(400)
    indices = list(np.ndindex(frames, channels, slices))
    for position, label in enumerate(labels):
        records = [{"PositionName": label, "PixelSizeUm": size}] * len(indices)
        body, offsets = _micromanager_pages(440, [pixels[position][i] for i in indices], records)
        rows = [(c, z, t, position, at) for (t, c, z), at in zip(indices, offsets, strict=True)]
        index = struct.pack("<II", 3453623, len(rows)) + np.array(rows, "<u4").tobytes()
        marks = 54773648, 440 + len(body), 0, 0, 0, 0, 2355492, len(text)
        header = struct.pack("<2sHI8I", b"II", 42, 440, *marks)
        (folder / f"a_MMStack_{label}.ome.tif").write_bytes(header + text + body + index)


def write_ndtiff(folder, images):
    """One file and its index, from pairs of axes and pixels."""
    text = json.dumps({"PixelSize_um": 0.65}).encode().ljust(100)
    header = struct.pack("<2sHI5I", b"II", 42, 128, 483729, 3, 3, 2355492, len(text))
    body, offsets = _micromanager_pages(128, [pixels for _, pixels in images], [{}] * len(images))
    name = b"a_NDTiffStack.tif"
    (folder / name.decode()).write_bytes(header + text + body)
    index = b""
    for (axes, _), offset in zip(images, offsets, strict=True):
        for part in (json.dumps(axes).encode(), name):
            index += struct.pack("<I", len(part)) + part
        index += struct.pack("<8I", offset + 162, 8, 6, 1, 0, 0, 0, 0)
    (folder / "NDTiff.index").write_bytes(index)


def write_czi(path, tiles, names=("DAPI",), size=0.5, scenes=()):
    """From tiles of (pixels, scene, (x, y), plane), and the names of the scenes."""
    from pylibCZIrw import czi

    with czi.create_czi(str(path)) as writer:
        for pixels, scene, location, plane in tiles:
            writer.write(np.atleast_3d(pixels), location=location, plane=plane, scene=scene)
        scale = {f"scale_{axis}": size * 1e-6 for axis in "xyz"}
        writer.write_metadata(channel_names=dict(enumerate(names)), **scale)
    if scenes:  # the library does not name scenes, so the metadata is written again at the end
        with czi.open_czi(str(path)) as reader:
            xml = reader.raw_metadata
        listed = "".join(f'<Scene Index="{i}" Name="{name}"/>' for i, name in enumerate(scenes))
        text = xml.replace("<Dimensions>", f"<Dimensions><S><Scenes>{listed}</Scenes></S>", 1)
        body = struct.pack("<i252x", len(text.encode())) + text.encode()
        data = bytearray(path.read_bytes())
        struct.pack_into("<q", data, 92, len(data))
        path.write_bytes(data + struct.pack("<16sqq", b"ZISRAWMETADATA", *[len(body)] * 2) + body)
    return path


def _variant(name, value):
    """A value in the binary notation of ND2 metadata."""
    label = bytes([len(name) + 1]) + f"{name}\0".encode("utf-16-le")
    if isinstance(value, dict):
        items = b"".join(_variant(*item) for item in value.items())
        sizes = struct.pack("<IQ", len(value), len(label) + 13 + len(items))
        return b"\x0b" + label + sizes + items + bytes(8 * len(value))
    if isinstance(value, str):
        return b"\x08" + label + f"{value}\0".encode("utf-16-le")
    kind, layout = {bool: (1, "?"), int: (2, "<i"), float: (6, "<d")}[type(value)]
    return bytes([kind]) + label + struct.pack(layout, value)


def write_nd2(path, pixels, positions, names=("DAPI", "GFP"), size=0.5, written=None):
    """From (t, position, z, c, y, x) pixels, of which only the first frames may be written."""
    times, _, depth, channels, height, width = pixels.shape
    frames = pixels.reshape(-1, channels, height, width)[:written]
    points = {
        f"i{i:010}": {"dPosX": 900.0 * i, "dPosY": 0.0, "dPosZ": 0.0, "dPosName": name}
        for i, name in enumerate(positions)
    }
    heights = {"dZLow": 0.0, "dZHigh": 2.0 * (depth - 1), "dZHome": 0.0, "dZStep": 2.0, "iType": 2}
    timing = {"dStart": 0.0, "dPeriod": 100.0, "dDuration": 0.0}
    experiment = {}
    for kind, loop in (
        (4, {"uiCount": depth, **heights}),
        (2, {"uiCount": len(points), "Points": points}),
        (1, {"uiCount": times, **timing}),
    ):
        inner = {"ppNextLevelEx": {"i0000000000": experiment}} if experiment else {}
        experiment = {"eType": kind, "uLoopPars": loop, **inner}
    attributes = {"uiWidth": width, "uiWidthBytes": 2 * width * channels, "uiHeight": height}
    attributes |= {"uiComp": channels, "uiBpcInMemory": 16, "uiBpcSignificant": 16}
    attributes |= {"uiSequenceCount": len(frames), "eCompression": 2, "ePixelType": 1}
    attributes |= {"uiTileWidth": width, "uiTileHeight": height, "uiVirtualComponents": channels}
    optics = {
        "uiCompCount": 1,
        "pFluorescentProbe": {"m_sName": ""},
        "pFilterPath": {"m_sDescr": ""},
    }
    planes = {f"a{i}": {"sDescription": name, **optics} for i, name in enumerate(names)}
    picture = {"dCalibration": size or 0.0, "dAspect": 1.0, "bCalibrated": bool(size)}
    picture["sPicturePlanes"] = {"uiCount": channels, "uiCompCount": channels, "sPlaneNew": planes}
    chunks = {
        b"ImageAttributesLV!": _variant("SLxImageAttributes", attributes),
        b"ImageMetadataLV!": _variant("SLxExperiment", experiment),
        b"ImageMetadataSeqLV|0!": _variant("SLxPictureMetadata", picture),
    }
    for i, frame in enumerate(frames):
        chunks[b"ImageDataSeq|%d!" % i] = bytes(8) + np.moveaxis(frame, 0, -1).tobytes()

    def chunk(name, data):
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data)) + name + data

    data, listing = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0")), b""
    for name, content in chunks.items():
        listing += name + struct.pack("<QQ", len(data), len(content))
        data += chunk(name.ljust(4072, b"\0"), content)
    listing += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(data))
    path.write_bytes(data + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", listing))
    return path


def write_lif(path, images, names=("DAPI", "GFP"), outer=3):
    """From (pixel size, pixels) by name. Pixels are (n, c, y, x); `outer` is Leica's id of n."""
    elements, blocks = "", b""
    for i, (name, (size, pixels)) in enumerate(images.items()):
        channels = "".join(
            '<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" Min="0" Max="1" '
            'NameOfMeasuredQuantity="" Unit="" LUTName="Gray" IsLUTInverted="0" BitInc="0" '
            f'BytesInc="{c * pixels.strides[1]}"><ChannelProperty><Key>DyeName</Key>'
            f"<Value>Leica/{dye}</Value></ChannelProperty></ChannelDescription>"
            for c, dye in enumerate(names)
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{kind}" NumberOfElements="{pixels.shape[axis]}" '
            f'Origin="0" Length="{(pixels.shape[axis] - 1) * size * 1e-6}" Unit="m" BitInc="0" '
            f'BytesInc="{pixels.strides[axis]}"/>'
            for kind, axis in ((1, 3), (2, 2), (outer, 0))
        )
        elements += (
            f"<Element Name={quoteattr(name)}><Data><Image><ImageDescription><Channels>{channels}"
            f"</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{pixels.nbytes}" MemoryBlockID="MemBlock_{i}"/></Element>'
        )
        label = f"MemBlock_{i}".encode("utf-16-le")
        sizes = 0x70, 14 + len(label), 0x2A, pixels.nbytes, 0x2A, len(label) // 2
        blocks += struct.pack("<IIBQBI", *sizes) + label + pixels.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Data><Experiment/></Data>'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    ).encode("utf-16-le")
    path.write_bytes(struct.pack("<IIBI", 0x70, len(xml) + 5, 0x2A, len(xml) // 2) + xml + blocks)
    return path
