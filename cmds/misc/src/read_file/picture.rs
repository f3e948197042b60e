//! Turns an image file into what model APIs take.
//!
//! It is always decoded and encoded anew: an API refuses a whole conversation over one broken image.

use std::fmt;
use std::io::{Cursor, Read};

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{self, PngEncoder};
use image::imageops::{self, FilterType};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage, RgbaImage};

const LARGEST_FILE: u64 = 128 << 20;
const MOST_PIXELS: u64 = 64_000_000;
/// APIs scale a longer side down themselves, or refuse it.
const LONGEST_SIDE: u32 = 1568;
/// A larger PNG is a photograph, and is sent as a JPEG.
const LARGEST_PNG: usize = 1 << 20;
const JPEG_QUALITY: u8 = 85;

/// Width and height.
type Size = (u32, u32);

pub fn format_of(start: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    image::guess_format(start).ok().filter(|format| matches!(format, Png | Jpeg | Gif | WebP))
}

pub struct Picture {
    format: ImageFormat,
    /// Upright. Of an animation, the first frame.
    pixels: RgbaImage,
}

impl Picture {
    pub fn decode(file: impl Read, format: ImageFormat) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let read = file.take(LARGEST_FILE + 1).read_to_end(&mut bytes);
        if read.map_err(|error| agentbox_tool::text::cause(&error))? as u64 > LARGEST_FILE {
            return Err(format!("the image passes the limit of {} MiB", LARGEST_FILE >> 20));
        }
        let broken = |error| format!("cannot decode the image: {error}");
        let reader = ImageReader::with_format(Cursor::new(bytes), format);
        let mut decoder = reader.into_decoder().map_err(broken)?;
        let (width, height) = decoder.dimensions();
        if !(1..=MOST_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
            let most = MOST_PIXELS / 1_000_000;
            return Err(format!(
                "the image is {width}x{height}; the limit is {most} million pixels"
            ));
        }
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let mut image = DynamicImage::from_decoder(decoder).map_err(broken)?;
        image.apply_orientation(orientation);
        Ok(Self { format, pixels: image.into_rgba8() })
    }

    /// A PNG or a JPEG, and its size if it had to be scaled down.
    pub fn for_model(self) -> Result<(Vec<u8>, Option<Size>), String> {
        let Self { format, mut pixels } = self;
        let longest = pixels.width().max(pixels.height());
        let scale =
            |side: u32| (u64::from(side) * u64::from(LONGEST_SIDE) / u64::from(longest)).max(1);
        let scaled = (longest > LONGEST_SIDE)
            .then(|| (scale(pixels.width()) as u32, scale(pixels.height()) as u32));
        if let Some((width, height)) = scaled {
            pixels = imageops::resize(&pixels, width, height, FilterType::Triangle);
        }
        let (mut encoded, failure) = (Vec::new(), |error| format!("cannot encode it: {error}"));
        if format != ImageFormat::Jpeg {
            let (effort, filter) = (png::CompressionType::Default, png::FilterType::Adaptive);
            let encoder = PngEncoder::new_with_quality(&mut encoded, effort, filter);
            pixels.write_with_encoder(encoder).map_err(failure)?;
        }
        if !(1..=LARGEST_PNG).contains(&encoded.len()) {
            encoded.clear();
            let encoder = JpegEncoder::new_with_quality(&mut encoded, JPEG_QUALITY);
            on_white(&pixels).write_with_encoder(encoder).map_err(failure)?;
        }
        Ok((encoded, scaled))
    }
}

fn on_white(pixels: &RgbaImage) -> RgbImage {
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|part| (255 - (255 - part) * alpha / 255) as u8))
    })
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.format.to_mime_type().trim_start_matches("image/").to_uppercase();
        write!(f, "{kind} image, {}x{}", self.pixels.width(), self.pixels.height())
    }
}
