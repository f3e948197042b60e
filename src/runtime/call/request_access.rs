//! `request_access`: the tool by which an agent asks the user to open a wall. The server carries it out.

use std::ffi::OsString;
use std::path::Path;

use agentbox_tool::options::{self, Opt};
use agentbox_tool::start::is_executable;
use agentbox_tool::text::{cause, shell_word};
use agentbox_tool::{Call, Cap, Exit, Group, Tool};

use super::context::CallContext;
use crate::changes::Printed;
use crate::network::{ConnectTarget, Scope};
use crate::runtime::grants::Widening;
use crate::runtime::output::REFUSED;
use crate::runtime::setup::{holds_a_home, real_place};
use crate::sandbox::{Access, Guard};

pub(super) const ACCESS_TOOL: &str = "request_access";

pub(crate) const ACCESS_TOOLS: &[Tool] = &[Tool::new(ACCESS_TOOL, run)
    .synopsis(
        "Ask the user for permission to read or write a path, connect to a host, or run a program",
    )
    .usage("request_access read|write|connect|host TARGET --reason TEXT")
    .group(Group::Shellutils)
    .caps(&[Cap::ReadOnly])];

const OPTIONS: &[Opt<()>] =
    &[Opt::value("--reason", "TEXT", "why it is needed, for the user to read", |_, _| Ok(()))];

struct AccessRequest {
    kind: &'static str,
    target: String,
    reason: String,
}

/// What a yes would give.
enum Wanted {
    /// It is allowed already.
    Nothing,
    Connection(ConnectTarget),
    Exemption(std::path::PathBuf),
    Walls(Widening),
}

impl AccessRequest {
    fn parse(args: &[OsString]) -> Result<Self, &'static str> {
        let scan = options::scan(OPTIONS, args).ok_or("an option is not valid")?;
        let [kind, target] = &scan.operands[..] else {
            return Err("give a kind of access and one target");
        };
        let kind = ["read", "write", "connect", "host"].into_iter().find(|it| kind == it);
        let reason = scan.values("--reason").last().filter(|it| !it.is_empty());
        Ok(Self {
            kind: kind.ok_or("the kind is read, write, connect or host")?,
            target: target.to_str().ok_or("the target is not UTF-8")?.into(),
            reason: reason.ok_or("say why it is needed, with --reason")?.to_string_lossy().into(),
        })
    }
}

fn run(call: &mut Call) -> agentbox_tool::Result<Exit> {
    options::parse(call, OPTIONS)?;
    AccessRequest::parse(call.args())
        .map_err(|why| agentbox_tool::Error::usage(why).with_exit(2))?;
    let gate = agentbox_tool::start::gate().ok_or_else(|| {
        agentbox_tool::Error::new(
            "there are no walls here: it is for calls under `agentbox mcp` and `agentbox run`",
        )
    })?;
    Ok(gate.run_provided(ACCESS_TOOL, call.args()))
}

impl CallContext {
    pub(super) async fn request_access(&self, args: &[OsString], dir: &Path) -> Printed {
        let mut printed = Printed::default();
        let answer = match AccessRequest::parse(args) {
            Ok(request) => self.obtain(request, dir).await,
            Err(why) => Err((2, why.into())),
        };
        match answer {
            Ok(said) => printed.say(said),
            Err((exit_code, why)) => {
                printed.warn(ACCESS_TOOL, why);
                printed.exit_code = exit_code;
            }
        }
        printed
    }

    /// What to tell the agent, and with a failure its exit code.
    async fn obtain(
        &self,
        request: AccessRequest,
        dir: &Path,
    ) -> Result<&'static str, (u8, String)> {
        let AccessRequest { kind, target, reason } = request;
        let wanted = self
            .wanted(kind, &target, dir)
            .map_err(|why| (1, format!("{}: {why}", shell_word(&target))))?;
        // The user is shown where the target really is.
        let (option, target) = match &wanted {
            Wanted::Nothing => return Ok("That is allowed already."),
            Wanted::Connection(target) => (kind, target.to_string()),
            Wanted::Exemption(path) => {
                ("unprotect", self.places().shown(path).to_string_lossy().into())
            }
            Wanted::Walls(Widening::Read(path) | Widening::Write(path)) => {
                (kind, path.to_string_lossy().into())
            }
            Wanted::Walls(Widening::Host(program)) => (kind, program.clone()),
        };
        let refused = |why: &dyn std::fmt::Display| {
            let restart =
                format!("starting agentbox with `--{option} {}` allows it", shell_word(&target));
            (REFUSED as u8, format!("refused: it needs approval, {why}; {restart}"))
        };
        if !self.config().ask_for_access {
            return Err(refused(&"and `ask_for_access` is off"));
        }
        let term = if matches!(wanted, Wanted::Exemption(_)) {
            "protected; until this call ends"
        } else {
            "until the server ends"
        };
        self.ask_for(kind, &target, format!("({term}) {reason}"))
            .await
            .map_err(|why| refused(&why))?;
        Ok(match wanted {
            Wanted::Connection(target) => {
                let is_literal =
                    matches!(&target, ConnectTarget::Host(host, _) if host.is_literal());
                self.runtime
                    .shared
                    .grants
                    .add_target(target, if is_literal { Scope::Any } else { Scope::Public });
                "Granted."
            }
            Wanted::Walls(widening) => {
                self.runtime.widen(widening).await.map_err(|error| (1, error.to_string()))?;
                "Granted, from the next call on."
            }
            Wanted::Exemption(path) => {
                self.exempt(&path);
                "Granted, for the rest of this call only."
            }
            Wanted::Nothing => "",
        })
    }

    fn is_protected(&self, path: &Path) -> bool {
        let guard = self
            .own
            .upgrade()
            .map(|call| Guard::new(self.runtime.state().protection.clone(), call));
        let no_content = || Err(std::io::ErrorKind::NotFound.into());
        guard.is_some_and(|it| {
            it.check_restoring(path, rustix::fs::FileType::RegularFile, no_content).is_err()
        })
    }

    fn wanted(&self, kind: &str, target: &str, dir: &Path) -> Result<Wanted, String> {
        // An earlier request of this very call may have widened them.
        let state = self.runtime.state();
        let places = &state.places;
        if kind == "host" {
            let file = if target.contains('/') {
                dir.join(target).canonicalize().ok()
            } else {
                places.find_on_path(target)
            };
            let file = file.filter(|it| is_executable(it)).ok_or("there is no such program")?;
            let program = if target.contains('/') {
                file.to_string_lossy().into()
            } else {
                target.to_owned()
            };
            let is_allowed =
                !target.contains('/') && (places.hosts.all || places.is_named_host(target));
            return Ok(if is_allowed {
                Wanted::Nothing
            } else {
                Wanted::Walls(Widening::Host(program))
            });
        }
        let Some(walls) = &places.walls else { return Ok(Wanted::Nothing) };
        if kind == "connect" {
            let target = places.connect_target(target)?;
            return match self.has_target(&target) || (walls.network && target.socket().is_none()) {
                true => Ok(Wanted::Nothing),
                false if walls.has_sockets => Ok(Wanted::Connection(target)),
                false => Err("no connection can be judged here; `agentbox doctor` says why".into()),
            };
        }
        let in_home =
            target.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
        let path =
            real_place(&dir.join(in_home.unwrap_or_else(|| target.into()))).unwrap_or_default();
        let store = state.recording.folder.as_ref();
        match (kind, walls.access(&path)) {
            ("write", Access::Root) if walls.is_supervised && self.is_protected(&path) => {
                Ok(Wanted::Exemption(path))
            }
            ("write", access) if access >= Access::Stream => Ok(Wanted::Nothing),
            ("read", access) if access >= Access::Read => Ok(Wanted::Nothing),
            _ if holds_a_home(&path) => {
                Err("it is or holds a home folder; name just what is needed".into())
            }
            _ if store.is_some_and(|it| it.starts_with(&path) || path.starts_with(it)) => {
                Err("no call may reach the record of changes, which is there".into())
            }
            _ => {
                path.metadata()
                    .map_err(|error| format!("{}; name a folder that exists", cause(&error)))?;
                Ok(Wanted::Walls(if kind == "read" {
                    Widening::Read(path)
                } else {
                    Widening::Write(path)
                }))
            }
        }
    }
}
