//! Tool names as they appear on the wire, as pure functions that listing and dispatch share.

/// The name with each character outside `[A-Za-z0-9_]` replaced by `_`.
pub fn exposed(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

/// `PREFIX.NAME`, or the bare name when the prefix is empty.
pub fn qualify(prefix: &str, name: &str) -> String {
    if prefix.is_empty() { name.to_owned() } else { format!("{prefix}.{name}") }
}

/// The inverse of [`qualify`]. Only the whole prefix matches.
pub fn strip<'a>(prefix: &str, qualified: &'a str) -> Option<&'a str> {
    if prefix.is_empty() {
        Some(qualified)
    } else {
        qualified.strip_prefix(prefix)?.strip_prefix('.')
    }
}

/// The registry's name for a tool of a bridged server.
pub fn bridged(server: &str, tool: &str) -> String {
    format!("{server}__{tool}")
}

/// How a server spells its tools' names.
#[derive(Clone, Copy)]
pub(crate) struct Spelling<'a> {
    pub prefix: &'a str,
    pub safe: bool,
}

impl Spelling<'_> {
    pub fn on_wire(self, name: &str) -> String {
        let qualified = qualify(self.prefix, name);
        if self.safe { exposed(&qualified) } else { qualified }
    }

    /// What follows the prefix: the name, or under safe names its exposed form.
    pub fn off_wire(self, wire: &str) -> Option<&str> {
        if self.safe { wire.strip_prefix(&self.on_wire("")) } else { strip(self.prefix, wire) }
    }
}

/// Two of `names` that have one exposed form, as an error that names both.
pub(crate) fn check_distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<(), String> {
    let mut seen = std::collections::HashMap::new();
    for name in names {
        if let Some(earlier) = seen.insert(exposed(name), name) {
            return Err(clash(earlier, name));
        }
    }
    Ok(())
}

pub(crate) fn clash(first: &str, second: &str) -> String {
    format!("'{first}' and '{second}' have the same exposed name, '{}'; rename one", exposed(first))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn word(rng: &mut fastrand::Rng) -> String {
        (0..rng.usize(..6))
            .map(|_| rng.choice(['a', 'b', '.', '_', '-', 'é', ' ']).unwrap())
            .collect()
    }

    #[test]
    fn qualifying_and_stripping_are_inverses() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..5000 {
            let (prefix, name) = (word(&mut rng), word(&mut rng));
            assert_eq!(strip(&prefix, &qualify(&prefix, &name)), Some(name.as_str()));
            if let Some(stripped) = strip(&prefix, &name) {
                assert_eq!(qualify(&prefix, stripped), name);
            }
            let safe = Spelling { prefix: &prefix, safe: true };
            assert_eq!(safe.off_wire(&safe.on_wire(&name)), Some(exposed(&name).as_str()));
            assert_eq!(exposed(&exposed(&name)), exposed(&name));
        }
    }

    #[test]
    fn only_the_whole_prefix_matches() {
        for wire in
            ["run_tool", "acme.run_tool", "other.run_tool", "acme.docsx.run_tool", "acme.docs"]
        {
            assert_eq!(strip("acme.docs", wire), None);
        }
        assert_eq!(exposed("acme.docs.é-1"), "acme_docs___1");
    }
}
