//! `dircolors`: turn a file of colour settings into `LS_COLORS`.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_regex::glob::{GlobOptions, Pattern};
use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result, Tool, input};
use bstr::ByteSlice;

use super::last_component;
use super::ls::COLOR_TERMINALS;
use crate::args::{self, variable};

pub const DIRCOLORS: Tool = super::reader("dircolors", run)
    .synopsis("Print the colour settings of ls")
    .usage("dircolors [FILE]");

/// Each key of `LS_COLORS`, its keywords in a file, and its default.
const KINDS: [(&str, &str, &str); 24] = [
    ("rs", "RESET", "0"),
    ("di", "DIR", "01;34"),
    ("ln", "LINK LNK SYMLINK", "01;36"),
    ("mh", "MULTIHARDLINK", "00"),
    ("pi", "FIFO PIPE", "40;33"),
    ("so", "SOCK", "01;35"),
    ("do", "DOOR", "01;35"),
    ("bd", "BLK BLOCK", "40;33;01"),
    ("cd", "CHR CHAR", "40;33;01"),
    ("or", "ORPHAN", "40;31;01"),
    ("mi", "MISSING", "00"),
    ("su", "SETUID SUID", "37;41"),
    ("sg", "SETGID SGID", "30;43"),
    ("ca", "CAPABILITY", "00"),
    ("tw", "STICKY_OTHER_WRITABLE OWT", "30;42"),
    ("ow", "OTHER_WRITABLE OWR", "34;42"),
    ("st", "STICKY", "37;44"),
    ("ex", "EXEC", "01;32"),
    ("no", "NORMAL NORM", ""),
    ("fi", "FILE", ""),
    ("lc", "LEFTCODE LEFT", ""),
    ("rc", "RIGHTCODE RIGHT", ""),
    ("ec", "ENDCODE END", ""),
    ("cl", "CLRTOEOL", ""),
];

/// The default colours of archives, pictures and films, sounds, and backups.
const ENDINGS: [(&str, &str); 4] = [
    (
        "01;31",
        ".tar .tgz .arc .arj .taz .lha .lz4 .lzh .lzma .tlz .txz .tzo .t7z .zip .z .dz .gz .lrz .lz
         .lzo .xz .zst .tzst .bz2 .bz .tbz .tbz2 .tz .deb .rpm .jar .war .ear .sar .rar .alz .ace
         .zoo .cpio .7z .rz .cab .wim .swm .dwm .esd",
    ),
    (
        "01;35",
        ".avif .jpg .jpeg .mjpg .mjpeg .gif .bmp .pbm .pgm .ppm .tga .xbm .xpm .tif .tiff .png .svg
         .svgz .mng .pcx .mov .mpg .mpeg .m2v .mkv .webm .webp .ogm .mp4 .m4v .mp4v .vob .qt .nuv
         .wmv .asf .rm .rmvb .flc .avi .fli .flv .gl .dl .xcf .xwd .yuv .cgm .emf .ogv .ogx",
    ),
    ("00;36", ".aac .au .flac .m4a .mid .midi .mka .mp3 .mpc .ogg .ra .wav .oga .opus .spx .xspf"),
    (
        "00;90",
        "*~ *# .bak .old .orig .part .rej .swp .tmp .dpkg-dist .dpkg-old .ucf-dist .ucf-new .ucf-old
         .rpmnew .rpmorig .rpmsave",
    ),
];

#[derive(Default)]
struct Args {
    for_csh: Option<bool>,
    prints_defaults: bool,
    shows_samples: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-b --sh --bourne-shell", "print code for sh", |args| args.for_csh = Some(false)),
    Opt::flag("-c --csh --c-shell", "print code for csh", |args| args.for_csh = Some(true)),
    Opt::flag("-p --print-database", "print the defaults as a file", |args| {
        args.prints_defaults = true
    }),
    Opt::flag("--print-ls-colors", "show each setting in its colour", |args| {
        args.shows_samples = true
    }),
];

fn defaults() -> String {
    let terminals = COLOR_TERMINALS.split(' ').map(|name| ("TERM", name));
    let kinds = KINDS.iter().filter(|kind| !kind.2.is_empty());
    let kinds = kinds.filter_map(|&(_, words, code)| Some((words.split(' ').next()?, code)));
    let endings =
        ENDINGS.iter().flat_map(|&(code, all)| all.split_whitespace().map(move |it| (it, code)));
    let lines = [("COLORTERM", "?*")].into_iter().chain(terminals).chain(kinds).chain(endings);
    lines.map(|(keyword, value)| format!("{keyword} {value}\n")).collect()
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = args::parse(call, OPTIONS)?;
    if [args.for_csh.is_some(), args.prints_defaults, args.shows_samples]
        .iter()
        .filter(|&&it| it)
        .count()
        > 1
    {
        return Err(Error::usage(
            "-p, --print-ls-colors and the choice of a shell exclude each other",
        ));
    }
    args::at_most(&operands, usize::from(!args.prints_defaults))?;
    if args.prints_defaults {
        call.out.write_all(defaults().as_bytes())?;
        return Ok(Exit::SUCCESS);
    }
    let shell = variable("SHELL");
    if shell.is_empty() && args.for_csh.is_none() && !args.shows_samples {
        return Err(Error::new("no SHELL environment variable, and no shell type option given"));
    }
    let (file, text) = match operands.first() {
        Some(name) => (shell_word(name), input::read(name)),
        None => (String::new(), Ok(defaults().into())),
    };
    let text = text.map_err(|error| Error::io(&file, &error))?;
    let settings = settings(call, &file, &text);
    if call.status() != Exit::SUCCESS {
        return Ok(call.status());
    }
    let for_csh = args.for_csh.unwrap_or(matches!(last_component(&shell), b"csh" | b"tcsh"));
    let (start, end) = match for_csh {
        _ if args.shows_samples => ("", ""),
        true => ("setenv LS_COLORS '", "'\n"),
        false => ("LS_COLORS='", "';\nexport LS_COLORS\n"),
    };
    call.out.write_all(start.as_bytes())?;
    for (key, code) in &settings {
        call.out.write_all(&match args.shows_samples {
            true => [b"\x1b[", *code, b"m", key, b"\t", code, b"\x1b[0m\n"].concat(),
            false => [&quoted(key)[..], b"=", &quoted(code), b":"].concat(),
        })?;
    }
    call.out.write_all(end.as_bytes())?;
    Ok(Exit::SUCCESS)
}

/// The keys and codes that hold for this terminal. Mistakes are reported.
fn settings<'a>(call: &mut Call, file: &str, text: &'a [u8]) -> Vec<(Vec<u8>, &'a [u8])> {
    let terminal = Some(variable("TERM")).filter(|it| !it.is_empty()).unwrap_or("none".into());
    // Whether the last run of conditions held, and whether that run goes on.
    let (mut holds, mut is_among_conditions, mut settings) = (None, false, Vec::new());
    for (number, line) in (1..).zip(text.lines().map(<[u8]>::trim_ascii)) {
        let (keyword, value) = line.split_at(line.find_byteset(b" \t").unwrap_or(line.len()));
        let value = value[..value.find_byte(b'#').unwrap_or(value.len())].trim_ascii();
        let is =
            |words: &str| words.split(' ').any(|it| keyword.eq_ignore_ascii_case(it.as_bytes()));
        let mut mistake =
            |what: String| call.report(Error::new(format!("{file}:{number}: {what}")));
        match keyword {
            [] | [b'#', ..] => continue,
            _ if value.is_empty() => {
                mistake("invalid line;  missing second token".into());
                continue;
            }
            _ if is("TERM COLORTERM") => {
                let actual = if is("TERM") { terminal.clone() } else { variable("COLORTERM") };
                let matches = Pattern::new(value, GlobOptions::default()).matches(&actual);
                holds = Some(matches || (is_among_conditions && holds == Some(true)));
            }
            _ if holds == Some(false) || is("OPTIONS COLOR EIGHTBIT") => {}
            [b'.', ..] => settings.push(([b"*", keyword].concat(), value)),
            [b'*', ..] => settings.push((keyword.into(), value)),
            _ => match KINDS.iter().find(|kind| is(kind.1)) {
                Some(kind) => settings.push((kind.0.into(), value)),
                None if holds.is_none() => {}
                None => mistake(format!(
                    "unrecognized keyword {}",
                    OsStr::from_bytes(keyword).display()
                )),
            },
        }
        is_among_conditions = is("TERM COLORTERM");
    }
    settings
}

/// For `LS_COLORS`, inside a shell's single quotes.
fn quoted(text: &[u8]) -> Vec<u8> {
    let (mut quoted, mut is_escaped) = (Vec::new(), false);
    for &byte in text {
        match byte {
            b'\'' => quoted.extend(br"'\'"),
            b':' | b'=' if !is_escaped => quoted.push(b'\\'),
            _ => {}
        }
        quoted.push(byte);
        is_escaped = !is_escaped && matches!(byte, b'\\' | b'^');
    }
    quoted
}
