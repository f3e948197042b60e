//! Finds passwords and tokens in settings, and takes them out of addresses.

/// `text` with each address in it stripped of its login, its query, and any step that looks like a token.
///
/// The address itself stays: without it, a tool would take packages of the same name from the public index.
pub(super) fn without_secrets(text: &str) -> String {
    let line = |line: &str| {
        let mut pieces = line.split("://");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |whole, piece| whole + "://" + &address_without_secrets(piece))
    };
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// It goes by the text, since a token that was commented out is still a token.
pub(super) fn may_hold_secret(text: &str) -> bool {
    let lower = text.to_lowercase();
    // A proxy's login needs no scheme. `${name:+text}` in a prompt is not one.
    let has_login = |word: &str| {
        let login = word.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
        login.is_some_and(|(_, password)| !password.starts_with(['+', '-']))
    };
    ["token", "secret", "password", "credential", "_auth"].iter().any(|word| lower.contains(word))
        || text.split_whitespace().any(has_login)
        || without_secrets(text) != text
}

/// `piece` follows a scheme, and runs to the next address's scheme or to the end of the line.
fn address_without_secrets(piece: &str) -> String {
    // People leave `/`, `,` and spaces unescaped in passwords. An `@` after a `/` starts an npm scope.
    let login = piece
        .rmatch_indices('@')
        .find(|(at, _)| !piece[..*at].ends_with('/') || has_password(piece));
    let piece = &piece[login.map_or(0, |(at, _)| at + 1)..];
    let end = piece.find(|c: char| c.is_whitespace() || ",|\"'".contains(c)).unwrap_or(piece.len());
    let (address, rest) = piece.split_at(end);
    let steps: Vec<_> = address.split(['?', '#']).next().unwrap_or_default().split('/').collect();
    let kept = steps.iter().enumerate().map(|(at, &step)| {
        // conda's tokens follow `/t/`. A path on this machine has no host, and needs no token.
        let is_secret = at > 0 && !steps[0].is_empty() && (steps[at - 1] == "t" || is_token(step));
        if is_secret { "withheld" } else { step }
    });
    kept.collect::<Vec<_>>().join("/") + rest
}

/// Whether what follows the first `:` cannot be a port.
fn has_password(piece: &str) -> bool {
    let authority = piece.split('/').next().unwrap_or_default();
    let after_host = authority.rsplit(']').next().unwrap_or_default().split_once(':');
    !authority.contains('@') && after_host.is_some_and(|(_, port)| port.parse::<u16>().is_err())
}

/// A long run that mixes letters and digits, or both cases, as no name of a repository does.
fn is_token(step: &str) -> bool {
    let is_random = |run: &str| {
        let count = |kind: fn(&u8) -> bool| run.bytes().filter(kind).count();
        let (digits, capitals) = (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase));
        run.len() >= 16 && (digits >= 2 || (capitals >= 5 && capitals < run.len()))
    };
    step.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_secrets_and_nothing_else() {
        for (given, expected) in [
            ("https://u:p@example.com/simple", "https://example.com/simple"),
            ("sparse+https://t@example.com:8443/i/?key=k", "sparse+https://example.com:8443/i/"),
            (
                "https://u:p@a.example,http://v:q@b.example|off",
                "https://a.example,http://b.example|off",
            ),
            ("https://example.com/t/k/main", "https://example.com/t/withheld/main"),
            ("https://example.com/aB3dE6gH9jK2mN5p/x", "https://example.com/withheld/x"),
        ] {
            assert_eq!(without_secrets(given), expected);
        }
        let plain = "a@b http://[::1]:80/@scope/ file:///a/0123456789abcdef0 https://example.com/pypi-remote-2024/";
        assert_eq!(without_secrets(plain), plain);
    }

    #[test]
    fn a_login_is_told_from_a_prompt_or_a_scope() {
        let secret = ["proxy = 'me:pw@example.com:80'", "# TOKEN=x", "a = 'https://k@example.com'"];
        let plain =
            [r"PS1='${chroot:+($chroot)}\u@\h:\w'", "\"@own:registry\" \"https://example.com\""];
        assert_eq!(
            (secret.map(may_hold_secret), plain.map(may_hold_secret)),
            ([true; 3], [false; 2])
        );
    }

    #[test]
    fn no_password_survives_however_it_is_written() {
        let mut rng = fastrand::Rng::with_seed(15);
        let pieces = ["SECRET", "@", "/", ",", " ", ":", "#", "?", "'", "%40", "é", "|", "x"];
        for _ in 0..2000 {
            let password: String =
                (0..rng.usize(1..6)).map(|_| rng.choice(pieces).unwrap()).collect();
            let text = format!("k = https://user:SECRET{password}SECRET@example.com/simple\nnext");
            if !password.contains("://") {
                assert_eq!(
                    without_secrets(&text),
                    "k = https://example.com/simple\nnext",
                    "{text}"
                );
            }
        }
    }
}
