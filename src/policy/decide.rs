//! The decision on one command.

use std::ffi::OsString;
use std::path::Path;

use super::command::{Command, Policy};
use super::question::Question;
use super::rules::Rules;
use super::subject::Subject;
use crate::config::Decision;

/// A command that is about to start.
#[derive(Clone, Copy)]
pub(crate) struct Invocation<'a> {
    /// What was named, then each program that its links lead on to. It is never empty.
    pub subjects: &'a [Subject],
    /// The first one's name or alias, as it was given.
    pub called: &'a str,
    pub args: &'a [OsString],
    pub dir: &'a Path,
}

pub(crate) enum Ruling {
    Allow,
    Ask(Box<Question>),
    /// With the reason.
    Deny(String),
    /// The lists hide the tool of this name.
    Hidden(String),
}

/// The strictest verdict on any of the subjects wins, and among equals the first.
pub(crate) fn decide(
    rules: &Rules,
    policies: &[Box<dyn Policy>],
    invocation: Invocation<'_>,
) -> Ruling {
    let (mut verdicts, mut named) = (Vec::new(), None);
    for (at, subject) in invocation.subjects.iter().enumerate() {
        // `python3.11` behind `python3` need not be allowed itself, but `rm` behind any link must.
        let needs_allowing = at == 0 || subject.tool.is_some();
        if rules.is_denied(subject) || (needs_allowing && !rules.is_visible(subject)) {
            return Ruling::Hidden(subject.name().to_owned());
        }
        let called = if at == 0 { invocation.called } else { subject.name() };
        let command = Command {
            tool: subject.name().to_owned(),
            args: invocation.args.into(),
            dir: invocation.dir.into(),
            caps: subject.caps_for(called, invocation.args),
        };
        let earlier = verdicts.len();
        verdicts.extend(rules.verdicts(subject, &command));
        verdicts.extend(policies.iter().filter_map(|policy| policy.decide(&command)));
        if needs_allowing && verdicts.len() == earlier {
            verdicts.push(rules.default_verdict());
        }
        named.get_or_insert(command);
    }
    let with = |decision| verdicts.iter().filter(move |verdict| verdict.decision == decision);
    match (with(Decision::Deny).next(), with(Decision::Ask).next(), named) {
        (Some(denial), ..) => Ruling::Deny(denial.reason.clone()),
        (None, Some(first), Some(command)) => Ruling::Ask(Box::new(Question {
            command,
            reason: first.reason.clone(),
            called: invocation.called.to_owned(),
            rules: with(Decision::Ask).map(|it| format!("{:?} {}", it.rule, it.reason)).collect(),
        })),
        _ => Ruling::Allow,
    }
}

#[cfg(test)]
mod tests {
    use agentbox_tool::effects::Effects;
    use agentbox_tool::{Cap, Exit, Tool};

    use super::*;

    const RM: Tool = Tool::new("rm", |_| Ok(Exit::SUCCESS)).caps(&[Cap::Destructive]);
    const SED: Tool = Tool::new("sed", |_| Ok(Exit::SUCCESS))
        .caps(&[Cap::Destructive])
        .effects(|_, args| Some(Effects::READS.destroys_if(args.iter().any(|arg| arg == "-i"))));

    /// In `line`, `a>b` is a program `a` that is a link to `b`.
    fn ruling(config: &str, line: &str) -> String {
        let rules = Rules::new(&toml::from_str(config).unwrap()).unwrap();
        let (names, args) = line.split_once(' ').unwrap_or((line, ""));
        let subject = |name| {
            let tool = [RM, SED].into_iter().find(|tool| tool.name == name);
            tool.map_or_else(|| Subject::other(name, &[]), |tool| Subject::builtin(&tool))
        };
        let subjects: Vec<_> = names.split('>').map(subject).collect();
        let args: Vec<_> = args.split_whitespace().map(OsString::from).collect();
        let invocation = Invocation {
            subjects: &subjects,
            called: subjects[0].name(),
            args: &args,
            dir: "/".as_ref(),
        };
        match decide(&rules, &[], invocation) {
            Ruling::Allow => "allow".into(),
            Ruling::Ask(question) => {
                format!("ask {}, of {}", question.reason, question.rules.len())
            }
            Ruling::Deny(reason) => format!("deny {reason}"),
            Ruling::Hidden(name) => format!("hide {name}"),
        }
    }

    #[test]
    fn the_table_of_decisions() {
        let destroys = "rules = [{caps = ['destructive'], decision = 'deny', reason = 'd'}]";
        let git = "default_decision = 'deny'\nrules = [{tools = ['git'], decision = 'allow'},
            {tools = ['g*'], args = 'push', decision = 'ask', reason = 'p'},
            {args = '-f', decision = 'ask', reason = 'f'}, {args = 'main', decision = 'deny', reason = 'm'}]";
        for (config, line, expected) in [
            ("", "rm a", "allow"),
            ("deny_tools = ['r?']", "rm a", "hide rm"),
            ("deny_tools = ['rm']", "innocent>rm", "hide rm"),
            ("deny_tools = ['python3.11']", "python>python3.11", "hide python3.11"),
            ("allow_tools = ['python']", "python>python3.11", "allow"),
            ("allow_tools = ['python']", "python>rm", "hide rm"),
            ("allow_tools = ['rm']\ndeny_tools = ['rm']", "rm", "allow"),
            (destroys, "sed -n p", "allow"),
            (destroys, "sed -i p", "deny d"),
            (destroys, "innocent>sed -i p", "deny d"),
            (git, "git status", "allow"),
            (git, "git>other status", "allow"),
            (git, "git>rm status", "deny no rule allows it"),
            (git, "rm", "deny no rule allows it"),
            (git, "git push", "ask p, of 1"),
            (git, "git push -f", "ask p, of 2"),
            (git, "git push -f main", "deny m"),
        ] {
            assert_eq!(ruling(config, line), expected, "{line} under {config}");
        }
    }
}
