//! Visibility and the configuration's rules: which tools are seen, and what is decided of a command.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use agentbox_regex::glob;
use agentbox_tool::Cap;

use super::command::{Command, Verdict};
use super::subject::Subject;
use crate::base::{Error, exposed, strip};
use crate::config::{Config, Decision, Rule};

/// A name or a glob in the configuration. It matches a tool's name in either form.
pub(crate) struct NamePattern(Vec<NameForm>);

enum NameForm {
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
            true => {
                NameForm::Glob(glob::Pattern::new(text.as_bytes(), glob::GlobOptions::default()))
            }
            false => NameForm::Exposed(exposed(text)),
        };
        Self([text].into_iter().chain(unprefixed.filter(|&rest| rest != text)).map(form).collect())
    }

    pub fn is_glob(&self) -> bool {
        matches!(self.0[0], NameForm::Glob(_))
    }

    pub fn list(texts: &[String], config: &Config) -> Vec<Self> {
        texts.iter().map(|text| Self::new(text, config)).collect()
    }

    pub fn matches(&self, name: &str) -> bool {
        let safe = exposed(name);
        self.0.iter().any(|form| match form {
            NameForm::Exposed(text) => *text == safe,
            NameForm::Glob(glob) => glob.matches(name.as_bytes()) || glob.matches(safe.as_bytes()),
        })
    }

    pub fn matches_tool(&self, subject: &Subject) -> bool {
        subject.names.iter().any(|name| self.matches(name))
    }
}

struct CompiledRule {
    tools: Vec<NamePattern>,
    args: Option<regex::bytes::Regex>,
    caps: Vec<Cap>,
    verdict: Verdict,
}

impl CompiledRule {
    fn new(number: usize, rule: &Rule, config: &Config) -> Result<Self, Error> {
        let args = rule.args.as_deref().map(regex::bytes::Regex::new).transpose();
        let reason =
            rule.reason.clone().unwrap_or_else(|| format!("rule {number} of the configuration"));
        Ok(Self {
            tools: NamePattern::list(&rule.tools, config),
            args: args.map_err(Error::invalid)?,
            caps: rule.caps.iter().filter_map(|name| Cap::from_name(name)).collect(),
            verdict: Verdict { rule: Some(number), ..Verdict::new(rule.decision, reason) },
        })
    }

    fn concerns(&self, subject: &Subject, caps: &[Cap]) -> bool {
        (self.tools.is_empty() || self.tools.iter().any(|pattern| pattern.matches_tool(subject)))
            && (self.caps.is_empty() || self.caps.iter().any(|cap| caps.contains(cap)))
    }
}

pub(crate) struct Rules {
    /// Empty when everything is allowed.
    allow: Vec<NamePattern>,
    deny: Vec<NamePattern>,
    rules: Vec<CompiledRule>,
    default: Decision,
}

impl Rules {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let mut deny = NamePattern::list(&config.always_deny, config);
        if config.allow_tools.is_empty() {
            deny.extend(NamePattern::list(&config.deny_tools, config));
        }
        let rules =
            (1..).zip(&config.rules).map(|(number, rule)| CompiledRule::new(number, rule, config));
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
        command: &'a Command,
    ) -> impl Iterator<Item = Verdict> + use<'a> {
        let line = if self.rules.is_empty() {
            Default::default()
        } else {
            command.args.join(OsStr::new(" "))
        };
        let matches = move |rule: &&CompiledRule| {
            rule.concerns(subject, &command.caps)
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
        let concerning = || self.rules.iter().filter(|rule| rule.concerns(subject, &subject.caps));
        let varies = subject.tool.is_some_and(|tool| tool.has_varying_caps());
        self.is_visible(subject)
            && !(varies && self.rules.iter().any(|rule| !rule.caps.is_empty()))
            && concerning().all(|rule| rule.verdict.decision == Decision::Allow)
            && (self.default == Decision::Allow || concerning().any(|rule| rule.args.is_none()))
    }
}
