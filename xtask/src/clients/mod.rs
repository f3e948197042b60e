//! Takes Claude Code, Codex and Gemini CLI through a piece of work, set up as `docs/mcp.md` says.
//!
//! The model is a mock, the key is made up, and the network has only loopback.

mod api;
mod model;
mod work;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Result, workspace};
use api::Api;
use model::Model;

struct RealClient {
    command: &'static str,
    /// The heading of its set-up in the manual.
    heading: &'static str,
    api: Api,
    /// Points it at the model, whose address is in `$MODEL`.
    mock: &'static str,
    /// What follows the manual's last line, to run with no person.
    headless: &'static str,
    /// Its own tools for commands and files, which the manual's lines switch off.
    own_tools: &'static [&'static str],
}

const CLIENTS: [RealClient; 3] = [
    RealClient {
        command: "claude",
        heading: "Claude Code",
        api: Api::Anthropic,
        mock: "export ANTHROPIC_BASE_URL=$MODEL ANTHROPIC_API_KEY=made-up CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
        headless: "--print work",
        own_tools: &["Bash", "Read", "Write", "Edit"],
    },
    RealClient {
        command: "codex",
        heading: "Codex",
        api: Api::OpenAi,
        mock: r#"export KEY=made-up; mkdir ~/.codex
            printf '%s\n' 'model_provider = "mock"' '[model_providers.mock]' 'name = "mock"' \
                "base_url = '$MODEL/v1'" 'env_key = "KEY"' > ~/.codex/config.toml"#,
        headless: "exec work",
        own_tools: &["exec_command", "view_image"],
    },
    RealClient {
        command: "gemini",
        heading: "Gemini CLI",
        api: Api::Gemini,
        mock: r#"export GOOGLE_GEMINI_BASE_URL=$MODEL GEMINI_API_KEY=made-up GEMINI_MODEL=gemini-2.5-pro
            export GEMINI_CLI_TRUST_WORKSPACE=true; mkdir ~/.gemini
            echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' > ~/.gemini/settings.json"#,
        headless: "--prompt work",
        own_tools: &["run_shell_command", "read_file", "write_file", "replace"],
    },
];

/// Tells the copy of this program that is inside the namespace.
const INSIDE: &str = "--inside";

pub fn run(args: &[&str]) -> Result {
    let (binary, names) = match args {
        [INSIDE, binary, names @ ..] => return run_inside(binary.as_ref(), names),
        ["--with", binary, names @ ..] => (fs::canonicalize(binary)?, names),
        names => (workspace::build(&["build"])?, names),
    };
    let mut unshare = Command::new("unshare");
    unshare.arg("--net").args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
    unshare.arg(std::env::current_exe()?).args(["clients", INSIDE]).arg(binary).args(names);
    if unshare.status()?.success() { Ok(()) } else { Err("a client failed".into()) }
}

fn run_inside(binary: &Path, names: &[&str]) -> Result {
    let links = workspace::output(Command::new("ip").args(["-oneline", "link", "show", "up"]))?;
    if !links.is_empty() {
        return Err("this is not a new network namespace".into());
    }
    workspace::output(Command::new("ip").args(["link", "set", "lo", "up"]))?;
    if let Some(name) = names.iter().find(|name| CLIENTS.iter().all(|it| it.command != **name)) {
        return Err(format!("there is no client {name}").into());
    }
    for client in CLIENTS.iter().filter(|it| names.is_empty() || names.contains(&it.command)) {
        println!("{}", client.heading);
        let folder = tempfile::tempdir()?;
        if let Err(error) = client.try_in(folder.path(), binary) {
            return Err(format!(
                "{error}\nThe requests and the log are in {}",
                folder.keep().display()
            )
            .into());
        }
    }
    Ok(())
}

impl RealClient {
    /// The first shell example under its heading.
    fn documented_lines(&self) -> Result<String> {
        let page = fs::read_to_string(workspace::root().join("docs/mcp.md"))?;
        let section = page.split_once(&format!("### {}\n", self.heading));
        let example =
            section.and_then(|(_, rest)| rest.split_once("```sh\n")?.1.split_once("\n```"));
        Ok(example.ok_or("the manual has no set-up for it")?.0.to_owned())
    }

    fn try_in(&self, folder: &Path, binary: &Path) -> Result {
        let [home, project, bin, tmp] = ["home", "project", "bin", "tmp"].map(|it| folder.join(it));
        [&home, &project, &bin, &tmp].into_iter().try_for_each(fs::create_dir)?;
        std::os::unix::fs::symlink(binary, bin.join("agentbox"))?;
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path: Vec<PathBuf> = [bin].into_iter().chain(std::env::split_paths(&path)).collect();
        work::prepare(&project, &home)?;
        let model = Model::start(self.api, folder.to_owned())?;
        let script = format!("{}\n{} {}", self.mock, self.documented_lines()?, self.headless);
        let log = fs::File::create(folder.join("log"))?;
        let status = Command::new("timeout")
            .args(["600", "bash", "-ec", &script])
            .current_dir(&project)
            .env_clear()
            .env("PATH", std::env::join_paths(path)?)
            .envs([("HOME", &home), ("TMPDIR", &tmp)])
            .envs([("MODEL", &*model.address), ("LANG", "C.UTF-8"), ("TERM", "dumb")])
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .status()?;
        if !status.success() {
            return Err(format!("{}: {status}", self.command).into());
        }
        work::check(self, &model.requests(), &project)
    }
}
