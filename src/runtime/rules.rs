//! Visibility and the configuration's rules: which tools are seen, and what is decided of a command.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use agentbox_regex::glob;
use agentbox_tool::{Cap, Tool};

use super::{Command, Verdict};
use crate::names::{exposed, strip};
use crate::{Config, Decision, Error, config};

/// A name or a glob in the configuration. It matches a tool's name in either form.
pub(super) struct NamePattern(Vec<Form>);

enum Form {
    Exposed(String),
    Glob(glob::Pattern),
}

impl NamePattern {
    /// A tool's own name may begin with the prefix, so the text counts both with it and without.
    pub fn new(text: &str, config: &Config) -> Self {
        let safe_prefix = format!("{}_", exposed(&config.prefix));
        let unprefixed = strip(&config.prefix, text).or_else(|| text.strip_prefix(&safe_prefix));
        let form = |text: &str| match text.contains(['*', '?'])
            || (text.contains('[') && text.contains(']'))
        {
            true => Form::Glob(glob::Pattern::new(text.as_bytes(), glob::Options::default())),
            false => Form::Exposed(exposed(text)),
        };
        Self([text].into_iter().chain(unprefixed.filter(|&rest| rest != text)).map(form).collect())
    }

    pub fn is_glob(&self) -> bool {
        matches!(self.0[0], Form::Glob(_))
    }

    pub fn list(texts: &[String], config: &Config) -> Vec<Self> {
        texts.iter().map(|text| Self::new(text, config)).collect()
    }

    pub fn matches(&self, name: &str) -> bool {
        let safe = exposed(name);
        self.0.iter().any(|form| match form {
            Form::Exposed(text) => *text == safe,
            Form::Glob(glob) => glob.matches(name.as_bytes()) || glob.matches(safe.as_bytes()),
        })
    }

    pub fn matches_tool(&self, subject: &Subject) -> bool {
        subject.names.iter().any(|name| self.matches(name))
    }
}

/// A tool as the lists and rules see it.
#[derive(Clone, Debug)]
pub(super) struct Subject {
    /// Its own name, then the others that it goes by.
    pub names: Vec<String>,
    pub caps: Vec<Cap>,
}

impl Subject {
    pub fn builtin(tool: &Tool) -> Self {
        // `shell` is the typed form of `sh`, and the name that its users see.
        let typed = (tool.name == "sh").then_some("shell");
        Self {
            names: tool.names().chain(typed).map(String::from).collect(),
            caps: tool.caps.into(),
        }
    }

    /// A built-in tool, or else a host program, which is judged as its built-in namesake would be.
    pub fn named(name: &str) -> Self {
        let host = || Self { names: vec![name.to_owned()], caps: vec![Cap::SpawnsProcesses] };
        agentbox_tool::installed().get(name).map_or_else(host, Self::builtin)
    }

    /// This tool, with the caps that it has for these arguments.
    pub fn invoked(&self, called: &str, args: &[OsString]) -> Self {
        let tool = agentbox_tool::installed().get(self.name());
        let caps = tool.map_or_else(|| self.caps.clone(), |tool| tool.caps_of(called, args));
        Self { names: self.names.clone(), caps }
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }
}

struct Rule {
    tools: Vec<NamePattern>,
    args: Option<regex::bytes::Regex>,
    caps: Vec<Cap>,
    verdict: Verdict,
}

impl Rule {
    fn new(number: usize, rule: &config::Rule, config: &Config) -> Result<Self, Error> {
        let args = rule.args.as_deref().map(regex::bytes::Regex::new).transpose();
        let reason =
            rule.reason.clone().unwrap_or_else(|| format!("rule {number} of the configuration"));
        Ok(Self {
            tools: NamePattern::list(&rule.tools, config),
            args: args.map_err(|error| Error::new(error.to_string()))?,
            caps: rule.caps.iter().filter_map(|name| Cap::from_name(name)).collect(),
            verdict: Verdict { rule: Some(number), ..Verdict::new(rule.decision, reason) },
        })
    }

    fn concerns(&self, subject: &Subject) -> bool {
        (self.tools.is_empty() || self.tools.iter().any(|pattern| pattern.matches_tool(subject)))
            && (self.caps.is_empty() || self.caps.iter().any(|cap| subject.caps.contains(cap)))
    }
}

pub(super) struct Rules {
    /// Empty when everything is allowed.
    allow: Vec<NamePattern>,
    deny: Vec<NamePattern>,
    rules: Vec<Rule>,
    default: Decision,
}

impl Rules {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let mut deny = NamePattern::list(&config.always_deny, config);
        if config.allow_tools.is_empty() {
            deny.extend(NamePattern::list(&config.deny_tools, config));
        }
        let rules = (1..).zip(&config.rules).map(|(number, rule)| Rule::new(number, rule, config));
        Ok(Self {
            allow: NamePattern::list(&config.allow_tools, config),
            deny,
            rules: rules.collect::<Result<_, _>>()?,
            default: config.default_decision,
        })
    }

    pub fn is_denied(&self, subject: &Subject) -> bool {
        self.deny.iter().any(|pattern| pattern.matches_tool(subject))
    }

    pub fn is_visible(&self, subject: &Subject) -> bool {
        !self.is_denied(subject)
            && (self.allow.is_empty()
                || self.allow.iter().any(|pattern| pattern.matches_tool(subject)))
    }

    /// The verdicts of the rules that match.
    pub fn verdicts<'a>(
        &'a self,
        subject: &'a Subject,
        command: &Command,
    ) -> impl Iterator<Item = Verdict> + use<'a> {
        let line = if self.rules.is_empty() {
            Default::default()
        } else {
            command.args.join(OsStr::new(" "))
        };
        let matches = move |rule: &&Rule| {
            rule.concerns(subject)
                && rule.args.as_ref().is_none_or(|args| args.is_match(line.as_bytes()))
        };
        self.rules.iter().filter(matches).map(|rule| rule.verdict.clone())
    }

    pub fn default_verdict(&self) -> Verdict {
        Verdict::new(self.default, "no rule allows it")
    }

    /// Whether every command is allowed.
    pub fn is_open(&self) -> bool {
        self.allow.is_empty()
            && self.deny.is_empty()
            && self.rules.is_empty()
            && self.default == Decision::Allow
    }

    /// Whether this tool is allowed with any arguments.
    pub fn always_allows(&self, subject: &Subject) -> bool {
        let concerning = || self.rules.iter().filter(|rule| rule.concerns(subject));
        let varies =
            agentbox_tool::installed().get(subject.name()).is_some_and(Tool::has_varying_caps);
        self.is_visible(subject)
            && !(varies && self.rules.iter().any(|rule| !rule.caps.is_empty()))
            && concerning().all(|rule| rule.verdict.decision == Decision::Allow)
            && (self.default == Decision::Allow || concerning().any(|rule| rule.args.is_none()))
    }
}
