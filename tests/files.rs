//! `read_file` and `write_file` over MCP, images, and output that is not text.

use std::io::Cursor;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, Rgb, RgbImage};
use serde_json::{Value, json};

use crate::support::{Client, Scratch, assert_has};

/// Red on the left, and blue on the right.
fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let colour = |x, _| Rgb(if x < width / 2 { [255, 0, 0] } else { [0, 0, 255] });
    let mut file = Cursor::new(Vec::new());
    RgbImage::from_fn(width, height, colour).write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn read(client: &mut Client, arguments: Value) -> (String, Value) {
    let result = client.call("read_file", arguments)["result"].take();
    (result["content"][0]["text"].as_str().unwrap().to_owned(), result)
}

fn decode(block: &Value) -> RgbImage {
    let format = ImageFormat::from_mime_type(block["mimeType"].as_str().unwrap()).unwrap();
    let bytes = BASE64_STANDARD.decode(block["data"].as_str().unwrap()).unwrap();
    image::load_from_memory_with_format(&bytes, format).unwrap().into_rgb8()
}

#[test]
fn each_kind_of_image_arrives_as_an_image_that_apis_take() {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    for (format, width, shown) in [
        (Png, 64, (64, 16)),
        (Jpeg, 64, (64, 16)),
        (Gif, 64, (64, 16)),
        (WebP, 64, (64, 16)),
        (Png, 3136, (1568, 8)),
    ] {
        scratch.write("root/shot", picture(width, 16, format));
        let (text, result) = read(&mut client, json!({"path": "shot"}));
        assert_has(&text, &[&format!("image, {width}x16")]);
        assert_eq!(text.contains("shown at 1568x8"), width > 1568);
        let image = decode(&result["content"][1]);
        assert_eq!(image.dimensions(), shown);
        assert!(image[(0, 0)][0] > 240 && image[(shown.0 - 1, 0)][2] > 240, "{format:?}");
    }
    let result =
        client.call("shell", json!({"script": "for i in {1..9}; do read_file shot; done"}));
    assert_eq!(result["result"]["content"].as_array().unwrap().len(), 1 + 8);
    assert_has(&result["result"]["content"][0].to_string(), &["one result holds 8 images"]);
}

#[test]
fn a_broken_or_huge_image_is_an_error_and_no_image() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let (png, mut gif) = (picture(64, 64, ImageFormat::Png), picture(8, 8, ImageFormat::Gif));
    gif[6..10].fill(0x40);
    for (content, why) in [(&png[..png.len() / 2], "cannot decode"), (&gif, "64 million pixels")] {
        scratch.write("root/shot", content);
        let (text, result) = read(&mut client, json!({"path": "shot"}));
        assert_has(&text, &[why]);
        assert!(result["isError"] == true && result["content"][1].is_null());
    }
}

#[test]
fn a_long_file_comes_in_pages_that_are_never_cut() {
    let scratch = Scratch::new();
    scratch.write("root/-long", "\"quoted\" text\n".repeat(500));
    let mut client = scratch.serve_with("max_output_bytes = 2000", &[]);
    let (text, _) = read(&mut client, json!({"path": "-long", "offset": 7}));
    assert!(text.starts_with("     7\t\"quoted\" text\n") && !text.contains("omitted"));
    assert!(
        text.ends_with(
            "    66\t\"quoted\" text\n[lines 7-66 of 500; for the rest, give offset 67]\n"
        ),
        "{text}"
    );
    let (text, result) = read(&mut client, json!({"path": "../config.toml"}));
    assert!(result["isError"] == true && text.contains("Permission denied"), "{text}");
}

#[test]
fn write_file_is_recorded_and_can_make_an_empty_file() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    for (content, said) in [("a\r\n\u{0}b", "created"), ("", "replaced")] {
        let result = client.call("write_file", json!({"path": "-d/e/f", "content": content}));
        assert_has(&result["result"]["content"][0].to_string(), &[said, "[changes "]);
        assert_eq!(scratch.read("root/-d/e/f"), content);
    }
    client.sh("undo 2").ok();
    assert_eq!(scratch.read("root/-d/e/f"), "a\r\n\u{0}b");
}

#[test]
fn binary_output_is_one_line_and_a_file_and_text_with_bad_bytes_stays_text() {
    let scratch = Scratch::new();
    let mut rng = fastrand::Rng::with_seed(3);
    let noise: Vec<u8> = (0..100_000).map(|_| rng.u8(..)).collect();
    let mut client = scratch.serve(&[]);
    for (content, kind) in [
        (noise, "binary data"),
        (vec![0; 999], "binary data"),
        (picture(4, 4, ImageFormat::Png), "a PNG image"),
    ] {
        scratch.write("root/f", &content);
        let ran = client.run(&["cat", "f"]);
        let file = ran.json["stdout_file"].as_str().unwrap();
        assert_has(&ran.stdout, &[&format!("{} bytes of {kind}", content.len()), file]);
        assert!(ran.stdout.lines().count() == 1 && std::fs::read(file).unwrap() == content);
    }
    for (piece, shown) in [(&b"caf\xe9 "[..], "caf\u{fffd} "), (b"a\0", "a\0")] {
        scratch.write("root/f", piece.repeat(200));
        assert_eq!(client.run(&["cat", "f"]).ok(), shown.repeat(200));
    }
}

#[test]
fn a_search_finds_the_tool_for_the_task_and_the_lists_stay_small() {
    let scratch = Scratch::new();
    for at in 0..300 {
        let program = scratch.write(&format!("bin/pile{at}"), "");
        std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut command = scratch.command(&["mcp", "--host", "*"]);
    command.env("PATH", scratch.path("bin"));
    let mut client = Client::start(command).initialized();
    assert_eq!(client.listed(json!({"query": "pile299"})), ["pile299"]);
    for (query, tool) in [
        ("create a file", "write_file"),
        ("view an image", "read_file"),
        ("background jobs", "job"),
    ] {
        let found = client.listed(json!({"query": query}));
        assert!(found.len() <= 5 && found.contains(&tool.into()), "{query}: {found:?}");
    }
    // Codex shows both forms, and cuts them at 40,000 characters.
    let bare = client.call("list_tools", json!({})).to_string();
    assert!(bare.len() < 36_000 && bare.contains("the 300 tools of group host"));
    let offer = client.request("tools/list", json!({}))["result"].take();
    let tools = offer["tools"].as_array().unwrap().iter();
    let up_front = tools.filter(|tool| tool["_meta"]["anthropic/alwaysLoad"] == true);
    assert_eq!(
        Vec::from_iter(up_front.map(|tool| &tool["name"])),
        ["shell", "read_file", "write_file", "edit"]
    );
}
