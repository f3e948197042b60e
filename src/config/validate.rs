//! Rejects a configuration that cannot work, whatever the machine.

use std::fmt;

use agentbox_tool::Cap;

use super::{Config, Rule, ServerEntry};
use crate::base::{Error, names, unknown_word};

/// A bad value, and the keys and indexes that lead to it.
pub(super) struct Problem {
    pub key: Vec<String>,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named: Vec<_> = self
            .key
            .iter()
            .map(String::as_str)
            .filter(|part| part.parse::<usize>().is_err())
            .collect();
        write!(f, "{}: {}", named.join("."), self.message)
    }
}

type Checked = Result<(), Problem>;

fn require(holds: bool, key: &[&str], message: impl fmt::Display) -> Checked {
    if holds {
        return Ok(());
    }
    Err(Problem {
        key: key.iter().map(|&part| part.to_owned()).collect(),
        message: message.to_string(),
    })
}

fn seconds(value: f64, key: &[&str]) -> Checked {
    require(value > 0.0 && value <= 1e9, key, "must be a number of seconds above 0")
}

fn is_name(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

impl Config {
    /// Rejects what cannot work. What depends on the machine is checked when a runtime is built.
    pub fn validate(&self) -> Result<(), Error> {
        self.check().map_err(Error::invalid)
    }

    pub(super) fn check(&self) -> Checked {
        let prefix_is_sound =
            is_name(&self.prefix) && !self.prefix.starts_with('.') && !self.prefix.ends_with('.');
        require(
            prefix_is_sound,
            &["prefix"],
            "may hold letters, digits, `_`, `-`, and dots between them",
        )?;
        seconds(self.default_timeout_seconds, &["default_timeout_seconds"])?;
        seconds(self.max_timeout_seconds.unwrap_or(1.0), &["max_timeout_seconds"])?;
        require(self.max_output_bytes > 0, &["max_output_bytes"], "must be above 0")?;
        for (tool, &value) in &self.tool_timeouts {
            seconds(value, &["tool_timeouts", tool])?;
        }
        for (name, value) in &self.env {
            let is_sound = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
            require(
                is_sound,
                &["env", name],
                "a variable needs a name with no `=`, and can hold no NUL",
            )?;
        }
        require(
            self.host_programs.iter().all(|name| !name.is_empty()),
            &["host_programs"],
            "holds an empty name",
        )?;
        check_tool_names(&self.deny_tools, &["deny_tools"])?;
        check_tool_names(&self.always_deny, &["--deny"])?;
        self.check_sandbox()?;
        require(
            self.undo.max_mb > 0,
            &["undo", "max_mb"],
            "must be above 0; `enabled = false` turns undo off",
        )?;
        require(
            self.undo.days > 0.0 && self.undo.days <= 1e5,
            &["undo", "days"],
            "must be a number of days above 0",
        )?;
        for (index, rule) in self.rules.iter().enumerate() {
            check_rule(rule, &index.to_string())?;
        }
        for (index, hook) in self.hooks.iter().enumerate() {
            let index = &index.to_string();
            require(!hook.command.is_empty(), &["hooks", index, "command"], "must name a program")?;
            seconds(hook.timeout_seconds.unwrap_or(1.0), &["hooks", index, "timeout_seconds"])?;
        }
        for (name, server) in &self.servers {
            check_server(name, server)?;
        }
        names::check_distinct(self.servers.keys().map(String::as_str))
            .or_else(|clash| require(false, &["servers"], clash))
    }

    fn check_sandbox(&self) -> Checked {
        let sandbox = &self.sandbox;
        require(sandbox.max_memory_mb > 0, &["sandbox", "max_memory_mb"], "must be above 0")?;
        require(sandbox.max_processes > 0, &["sandbox", "max_processes"], "must be above 0")?;
        require(
            (sandbox.enabled && sandbox.supervised) || sandbox.protect.is_empty(),
            &["sandbox", "protect"],
            "cannot hold without the sandbox and its supervisor",
        )?;
        require(
            sandbox.enabled || !sandbox.read_only,
            &["sandbox", "read_only"],
            "cannot hold without the sandbox",
        )
    }
}

/// Rejects what can never be a command's name, since a guard that matches nothing guards nothing.
fn check_tool_names(names: &[String], key: &[&str]) -> Checked {
    // A bridged tool's name is its server's choice, and may hold anything.
    for name in names.iter().filter(|name| !name.contains("__")) {
        let advice = match name
            .chars()
            .find(|&c| c.is_whitespace() || c.is_control() || ",/|".contains(c))
        {
            None => continue,
            Some('/') => "give the program's name, not its path",
            Some(',' | '|') => "give each name by itself",
            Some(_) => "give the name alone; a rule's `args` matches arguments",
        };
        require(false, key, format!("{name:?} can match no command; {advice}"))?;
    }
    Ok(())
}

fn check_rule(rule: &Rule, index: &str) -> Checked {
    check_tool_names(&rule.tools, &["rules", index, "tools"])?;
    require(
        !rule.args.as_ref().is_some_and(|args| args.contains('\u{8}')),
        &["rules", index, "args"],
        "holds a backspace, which is what \\b means in double quotes; put the expression in single quotes",
    )?;
    if let Some(Err(error)) = rule.args.as_deref().map(regex::bytes::Regex::new) {
        require(false, &["rules", index, "args"], error)?;
    }
    let Some(unknown) = rule.caps.iter().find(|cap| Cap::from_name(cap).is_none()) else {
        return Ok(());
    };
    let valid: Vec<_> = Cap::ALL.iter().map(|cap| cap.name()).collect();
    require(false, &["rules", index, "caps"], unknown_word("value", unknown, &valid))
}

pub(super) fn check_server(name: &str, server: &ServerEntry) -> Checked {
    let key = ["servers", name];
    require(
        !name.is_empty() && is_name(name),
        &key,
        "a server's name may hold letters, digits, `_`, `-` and `.`",
    )?;
    require(
        server.command.is_empty() == server.url.is_some(),
        &key,
        "needs either `command` or `url`",
    )?;
    match &server.url {
        Some(url) => {
            let is_http = ["http://", "https://", "${"].iter().any(|start| url.starts_with(start));
            require(is_http, &["servers", name, "url"], "must start with http:// or https://")?;
            require(
                server.env.is_empty() && server.dir.is_none(),
                &key,
                "`env` and `dir` need `command`, not `url`",
            )
        }
        None => {
            let is_plain = server.headers.is_empty() && server.max_retries.is_none();
            require(is_plain, &key, "`headers` and `max_retries` need `url`, not `command`")
        }
    }
}
