//! Advises on files beyond the walls, and never on opening keys, devices or a home folder.

use std::path::{Path, PathBuf};

use agentbox_tool::text::shell_word;

use crate::runtime::call::context::CallContext;
use crate::runtime::setup::holds_a_home;

/// Hints on more places than this would bury the call's own output.
const MOST_PLACES: usize = 3;
const SHARED_TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Names that hold keys or passwords, or act with them.
const SENSITIVE_NAMES: &str = ".ssh .gnupg gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .pgpass .my.cnf .env .gitconfig .git-credentials
    .password-store .claude .claude.json .codex .gemini .mozilla .m2 gh gcloud keyring keyrings private shadow gshadow sudoers ssh bus
    pip.conf uv.toml settings.xml gradle.properties auth.json";
const SENSITIVE_PARTS: [&str; 12] = [
    "credential",
    "secret",
    "token",
    "password",
    "_history",
    "id_rsa",
    "id_ed25519",
    ".key",
    ".pem",
    "docker.sock",
    "podman",
    "agent.",
];

pub(super) fn is_sensitive(path: &Path) -> bool {
    path.iter().map(|name| name.to_string_lossy().to_lowercase()).any(|name| {
        SENSITIVE_NAMES.split_whitespace().any(|it| it == name)
            || SENSITIVE_PARTS.iter().any(|it| name.contains(it))
    })
}

/// Whether programs try this change by themselves, and do without it.
pub(super) fn is_optional_change(path: &Path) -> bool {
    let is_cache = |name: &str| name == "__pycache__" || name.starts_with("hsperfdata_");
    path.iter().any(|name| is_cache(&name.to_string_lossy()))
        || path.ends_with("index.lock")
        || path.starts_with("/proc")
}

/// One hint for each place, for the files that could not be changed and those that could not be read.
pub(super) fn advice(
    context: &CallContext,
    changed: &[PathBuf],
    unread: &[PathBuf],
) -> Vec<String> {
    let (mut cures, mut hints) = (Vec::new(), Vec::new());
    for (file, is_change) in
        changed.iter().map(|it| (it, true)).chain(unread.iter().map(|it| (it, false)))
    {
        let cure = cure(context, file, is_change);
        if cures.len() < MOST_PLACES && !cures.contains(&cure) {
            let wall = if is_change {
                "the sandbox refused to change"
            } else {
                "the sandbox refused to read"
            };
            hints.push(format!(
                "{wall} {} (roots: {}); {cure}",
                shell_word(file),
                context.places().roots_text()
            ));
            cures.push(cure);
        }
    }
    hints
}

fn cure(context: &CallContext, file: &Path, is_change: bool) -> String {
    let places = context.places();
    let folder = if file.is_dir() {
        file
    } else {
        file.ancestors().skip(1).find(|it| it.exists()).unwrap_or(file)
    };
    let is_withheld = |path: &Path| {
        places.discovery.withheld.iter().any(|it| it.starts_with(path) || path.starts_with(it))
    };
    let is_closed = |path: &Path| {
        let holds_secret = || {
            path.read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .any(|it| is_sensitive(it.file_name().as_ref()))
        };
        let store = context.state.recording.folder.as_ref();
        is_sensitive(path)
            || is_withheld(path)
            || holds_secret()
            || store.is_some_and(|it| it.starts_with(path) || path.starts_with(it))
    };
    // Nobody should be advised to open the whole of /etc, or of their settings, for the sake of one file.
    let is_broad = |folder: &Path| {
        folder.components().count() <= 2
            || holds_a_home(folder)
            || [".config", ".local", ".local/share", ".cache"].iter().any(|it| folder.ends_with(it))
    };
    // A program needs the libraries that were installed with it.
    let installation = folder.parent().filter(|above| {
        !is_change
            && folder.ends_with("bin")
            && above.join("lib").is_dir()
            && !is_broad(above)
            && !is_closed(above)
    });
    let folder = installation.unwrap_or(folder);
    let (option, kind) = if is_change { ("--write", "write") } else { ("--read", "read") };
    match () {
        () if places.roots.iter().any(|root| file.starts_with(root)) => {
            "agentbox was started with `--read-only`".into()
        }
        () if SHARED_TEMPORARY.iter().any(|it| folder == Path::new(it))
            && (is_change || file == folder) =>
        {
            format!("{} is shared with the whole machine, so use $TMPDIR", folder.display())
        }
        () if file.starts_with("/dev") => "devices stay closed".into(),
        () if !is_broad(folder) && !is_closed(folder) => context.cure(option, kind, folder),
        () if file.is_file() && !is_closed(file) => context.cure(option, kind, file),
        () if is_change => "write in a root, or under $HOME or $TMPDIR, which are private".into(),
        () => "it can hold keys, passwords or much else of the user's, and stays closed".into(),
    }
}
