//! What a command word names: a registry tool, a provided tool, a script or a program.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::{Gate, StartError, gate};
use crate::{Tool, installed};

/// Where a tool's namesake would be. A path to one of these can reach the registry.
const SYSTEM_DIRS: [&str; 5] = ["/usr/bin", "/bin", "/usr/sbin", "/sbin", "/usr/local/bin"];
/// Where on `PATH` the registry stands, whether or not the host has the namesake there.
const REGISTRY_DIRS: [&str; 2] = ["/usr/bin", "/bin"];
pub(super) const DEFAULT_PATH: &str = "/bin:/usr/bin";
/// How many scripts may be each other's interpreters, as in Linux.
const MOST_INTERPRETERS: usize = 5;
const MOST_LINKS: usize = 40;

#[derive(Debug)]
pub(super) enum Executable {
    Tool(&'static Tool),
    Provided(&'static dyn Gate, String),
    /// `names` holds the file's name and those of the links that lead on from it.
    Program {
        file: PathBuf,
        names: Vec<String>,
    },
}

impl Executable {
    /// The names that it is judged by. `word` is the command word that led to it.
    pub(super) fn names(&self, word: &OsStr) -> Vec<&str> {
        match self {
            Self::Tool(tool) => vec![tool.name_in(word)],
            Self::Provided(_, name) => vec![name],
            Self::Program { names, .. } => names.iter().map(String::as_str).collect(),
        }
    }
}

/// Finds what `argv` runs. For a script, `argv` becomes its interpreter's.
pub(super) fn resolve(
    argv: &mut Vec<OsString>,
    search_path: Option<&OsStr>,
    dir: Option<&Path>,
) -> Result<Executable, StartError> {
    let here = dir.unwrap_or(Path::new(""));
    for depth in 0..=MOST_INTERPRETERS {
        let word = PathBuf::from(argv.first().ok_or(StartError::NotFound)?);
        let is_path = has_slash(&word);
        let interpreter = (depth > 0).then(|| word.clone());
        let file = if is_path {
            if let Some(tool) = system_namesake(&word) {
                return Ok(Executable::Tool(tool));
            }
            word
        } else {
            let name = word.to_str().unwrap_or_default();
            let on_host = || named_or_found(name, search(&word, search_path, here));
            match (installed().get(name), gate()) {
                (Some(tool), _) if !is_named(name) => return Ok(Executable::Tool(tool)),
                (None, Some(gate)) if gate.provides(name) => {
                    return Ok(Executable::Provided(gate, name.to_owned()));
                }
                _ => on_host().ok_or(StartError::NotFound)?,
            }
        };
        match classify(file, here, argv) {
            Ok(Some(target)) => return Ok(target),
            Ok(None) => {}
            // What was named by its path is plainly there, and so is a script.
            Err(StartError::HostProgram(name)) if is_path || depth > 0 => {
                return Err(StartError::NotAllowed { name: Some(name), interpreter });
            }
            Err(StartError::NotAllowed { name, .. }) => {
                return Err(StartError::NotAllowed { name, interpreter });
            }
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP).into())
}

/// The script that `PATH` finds for a tool's name before it comes to the system's folders, as it
/// does a test suite's mock. A binary never takes a tool's place, nor does a script that the gate
/// would refuse as one of the host's programs.
pub(super) fn overriding_script(
    word: &OsStr,
    search_path: Option<&OsStr>,
    dir: Option<&Path>,
) -> Option<PathBuf> {
    let name = word.to_str().filter(|name| installed().get(name).is_some() && !is_named(name))?;
    let here = dir.unwrap_or(Path::new(""));
    let is_one_of = |dirs: &[&str], folder: &Path| dirs.iter().any(|dir| folder == Path::new(dir));
    let file = std::env::split_paths(search_path?)
        .take_while(|folder| !is_one_of(&REGISTRY_DIRS, folder))
        .filter(|folder| !is_one_of(&SYSTEM_DIRS, folder))
        .map(|folder| file_in(&folder, name.as_ref()))
        .find(|file| is_executable(&here.join(file)))?;
    let real = here.join(&file).canonicalize().ok()?;
    let is_systems = real.ends_with(name) && is_one_of(&SYSTEM_DIRS, real.parent()?);
    let is_refused = || classify(file.clone(), here, &mut vec![word.to_owned()]).is_err();
    (!is_systems && interpreter(&real).is_some() && !is_refused()).then_some(file)
}

/// The path of `name` in an entry of `PATH`, where an empty one is the working directory.
fn file_in(folder: &Path, name: &Path) -> PathBuf {
    if folder.as_os_str().is_empty() { Path::new(".").join(name) } else { folder.join(name) }
}

/// The path that `which` and `type` give for a command word that would be found.
///
/// A registry tool has the path of its namesake, which reaches the registry where the file is absent.
pub fn locate(word: &OsStr, search_path: Option<&OsStr>) -> Option<PathBuf> {
    if let Some(script) = overriding_script(word, search_path, None) {
        return Some(script);
    }
    let target = resolve(&mut vec![word.to_owned()], search_path, None);
    let word = Path::new(word);
    match target {
        Ok(_) if has_slash(word) => Some(word.to_owned()),
        Ok(Executable::Provided(..)) => Some(word.to_owned()),
        Ok(_) => search(word, search_path, Path::new(""))
            .or_else(|| Some(Path::new(SYSTEM_DIRS[0]).join(word))),
        Err(_) => None,
    }
}

/// Whether `path` is a file that this process has the right to execute.
pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}

fn has_slash(word: &Path) -> bool {
    word.as_os_str().as_bytes().contains(&b'/')
}

fn is_named(name: &str) -> bool {
    gate().is_some_and(|gate| gate.host_programs().file(name).is_some())
}

/// The file that was allowed under `name` wins over the rest of the server's `PATH`, but not over
/// a folder that the call put there, such as a virtual environment's.
fn named_or_found(name: &str, found: Option<PathBuf>) -> Option<PathBuf> {
    let Some(host) = gate().map(Gate::host_programs) else { return found };
    let is_calls_own = |file: &&PathBuf| {
        let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
        folder.is_none_or(|folder| !host.path.contains(&folder))
    };
    let chosen = found.as_ref().filter(is_calls_own).map(PathBuf::as_path).or(host.file(name));
    chosen.map(Path::to_owned).or(found)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The tool that a path such as `/bin/grep` stands for.
fn system_namesake(path: &Path) -> Option<&'static Tool> {
    let name = file_name(path);
    let tool = installed().get(&name)?;
    let in_system_dir = SYSTEM_DIRS.iter().any(|dir| path.parent() == Some(Path::new(dir)));
    (in_system_dir && ((gate().is_some() && !is_named(&name)) || !path.exists())).then_some(tool)
}

/// The first executable file on the path, or else the first file, whose fault is then reported.
fn search(name: &Path, search_path: Option<&OsStr>, here: &Path) -> Option<PathBuf> {
    let mut fallback = None;
    for dir in std::env::split_paths(search_path.unwrap_or(DEFAULT_PATH.as_ref())) {
        let file = file_in(&dir, name);
        let full = here.join(&file);
        if full.is_file() {
            if is_executable(&full) {
                return Some(file);
            }
            fallback.get_or_insert(file);
        }
    }
    fallback
}

/// Decides how `file` runs. `None` means that `argv` was rewritten, and must be resolved again.
fn classify(
    file: PathBuf,
    here: &Path,
    argv: &mut Vec<OsString>,
) -> Result<Option<Executable>, StartError> {
    let full = here.join(&file);
    let metadata = fs::metadata(&full)?;
    if !is_executable(&full) {
        return Err(io::Error::from_raw_os_error(if metadata.is_dir() {
            libc::EISDIR
        } else {
            libc::EACCES
        })
        .into());
    }
    if fs::metadata("/proc/self/exe")
        .is_ok_and(|own| (own.dev(), own.ino()) == (metadata.dev(), metadata.ino()))
    {
        // Executing this binary afresh would leave the gate behind.
        if let Some(tool) = installed().get(&file_name(&file)) {
            return Ok(Some(Executable::Tool(tool)));
        }
        if let Some(tool) = argv.get(1).and_then(|name| installed().get(name.to_str()?)) {
            argv.remove(0);
            return Ok(Some(Executable::Tool(tool)));
        }
    }
    let names = link_names(&full);
    let mut may_run_binary = true;
    if let Some(host) = gate().map(Gate::host_programs) {
        let folder =
            full.parent().and_then(|parent| Path::new(".").join(parent).canonicalize().ok());
        let folder = folder.unwrap_or_default();
        let in_root = host.is_in_root(&folder);
        let on_path = !in_root && host.path.contains(&folder);
        if host.includes(&full) || (on_path && host.all) {
            return Ok(Some(Executable::Program { file, names }));
        }
        if on_path {
            return Err(StartError::HostProgram(file_name(&file)));
        }
        may_run_binary = host.all;
    }
    match interpreter(&full) {
        // With no gate to satisfy, the kernel can start an interpreter that the host has.
        Some(words)
            if gate().is_none()
                && has_slash(words[0].as_ref())
                && Path::new(&words[0]).exists() => {}
        Some(words) => {
            argv.splice(..1, words.into_iter().chain([file.into()]));
            return Ok(None);
        }
        None if may_run_binary => {}
        None => {
            let name = gate().and_then(|gate| gate.host_programs().name_on_path(&full, names));
            return Err(StartError::NotAllowed { name, interpreter: None });
        }
    }
    Ok(Some(Executable::Program { file, names }))
}

fn link_names(file: &Path) -> Vec<String> {
    let next = |link: &PathBuf| Some(link.with_file_name("").join(fs::read_link(link).ok()?));
    let mut names: Vec<_> = std::iter::successors(Some(file.to_owned()), next)
        .take(MOST_LINKS)
        .map(|link| file_name(&link))
        .collect();
    names.dedup();
    names
}

/// The words of a script's `#!` line, or `sh` for text that has none. A binary has no interpreter.
fn interpreter(file: &Path) -> Option<Vec<OsString>> {
    let mut head = Vec::with_capacity(256);
    File::open(file).ok()?.take(256).read_to_end(&mut head).ok()?;
    let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let trim = |text: &[u8]| -> OsString {
        let start = text.iter().position(|byte| !is_blank(byte)).unwrap_or(text.len());
        let end = text.iter().rposition(|byte| !is_blank(byte)).map_or(start, |last| last + 1);
        OsStr::from_bytes(&text[start..end]).to_owned()
    };
    match line.strip_prefix(b"#!").map(trim) {
        Some(rest) if !rest.is_empty() => {
            Some(rest.as_bytes().splitn(2, is_blank).map(trim).collect())
        }
        _ if line.contains(&0) => None,
        _ => Some(vec!["sh".into()]),
    }
}
