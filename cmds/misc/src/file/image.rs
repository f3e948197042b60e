//! The headers of pictures.

use super::{Kind, big, c_string, little};

pub fn identify(bytes: &[u8]) -> Option<Kind> {
    let (words, mime) = match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => (png(bytes)?, "image/png"),
        [0xff, 0xd8, 0xff, ..] => (jpeg(bytes), "image/jpeg"),
        [b'G', b'I', b'F', b'8', version @ (b'7' | b'9'), b'a', ..] => {
            let (width, height) = (little(bytes, 6, 2)?, little(bytes, 8, 2)?);
            (
                format!("GIF image data, version 8{}a, {width} x {height}", char::from(*version)),
                "image/gif",
            )
        }
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => {
            ("RIFF (little-endian) data, Web/P image".into(), "image/webp")
        }
        [b'B', b'M', ..] if matches!(little(bytes, 14, 4)?, 40 | 108 | 124) => {
            let (width, height, bits) =
                (little(bytes, 18, 4)?, little(bytes, 22, 4)? as i32, little(bytes, 28, 2)?);
            let format = match bytes[14] {
                40 => "3.x",
                108 => "95/NT4 and newer",
                _ => "98/2000 and newer",
            };
            (
                format!("PC bitmap, Windows {format} format, {width} x {height} x {bits}"),
                "image/bmp",
            )
        }
        [b'I', b'I', 42, 0, ..] => ("TIFF image data, little-endian".into(), "image/tiff"),
        [b'M', b'M', 0, 42, ..] => ("TIFF image data, big-endian".into(), "image/tiff"),
        [0, 0, 1, 0, count @ 1..=255, 0, _, _, _, 0, ..] => {
            let plural = if *count == 1 { "" } else { "s" };
            (format!("MS Windows icon resource - {count} icon{plural}"), "image/vnd.microsoft.icon")
        }
        _ => return None,
    };
    Some(Kind::new(words, mime))
}

fn png(bytes: &[u8]) -> Option<String> {
    let [depth, colors, _, _, interlace] = *bytes.get(24..)?.first_chunk()?;
    let colors = match colors {
        0 => " grayscale",
        2 => "/color RGB",
        3 => " colormap",
        4 => " gray+alpha",
        _ => "/color RGBA",
    };
    let (width, height, order) =
        (big(bytes, 16, 4)?, big(bytes, 20, 4)?, if interlace == 0 { "non-" } else { "" });
    Some(format!("PNG image data, {width} x {height}, {depth}-bit{colors}, {order}interlaced"))
}

fn jpeg(bytes: &[u8]) -> String {
    let (mut words, mut at) = (String::from("JPEG image data"), 2);
    while let Some([0xff, marker, _, _, rest @ ..]) =
        bytes.get(at..).filter(|rest| !rest.starts_with(b"\xff\xda"))
    {
        let length = big(bytes, at + 2, 2).unwrap_or(0) as usize;
        words.extend(segment(*marker, &rest[..length.saturating_sub(2).min(rest.len())]));
        at += 2 + length;
    }
    words
}

fn segment(marker: u8, body: &[u8]) -> Option<String> {
    Some(match (marker, body) {
        (0xe0, [b'J', b'F', b'I', b'F', 0, major, minor, unit, ..]) => {
            let unit = ["aspect ratio", "resolution (DPI)", "resolution (DPCM)"]
                .get(usize::from(*unit))?;
            let (x, y, length) = (big(body, 8, 2)?, big(body, 10, 2)?, body.len() + 2);
            format!(
                ", JFIF standard {major}.{minor:02}, {unit}, density {x}x{y}, segment length {length}"
            )
        }
        (0xe1, [b'E', b'x', b'i', b'f', ..]) => ", Exif standard".into(),
        (0xfe, _) => format!(", comment: \"{}\"", c_string(body)),
        (0xc0..=0xc2, [precision, _, _, _, _, components, ..]) => {
            let coding =
                ["baseline", "extended sequential", "progressive"][usize::from(marker - 0xc0)];
            let (height, width) = (big(body, 1, 2)?, big(body, 3, 2)?);
            format!(", {coding}, precision {precision}, {width}x{height}, components {components}")
        }
        _ => return None,
    })
}
