//! The value of `--mode`: a change of permissions, as `chmod` takes it.

pub struct ModeChange(Vec<u8>);

impl ModeChange {
    pub fn parse(text: &[u8]) -> Option<Self> {
        changed(text, 0, false, 0).map(|_| Self(text.to_vec()))
    }

    pub fn apply(&self, mode: u32, is_directory: bool, umask: u32) -> u32 {
        changed(&self.0, mode, is_directory, umask).unwrap_or(mode)
    }
}

fn changed(text: &[u8], mut mode: u32, is_directory: bool, umask: u32) -> Option<u32> {
    // A directory keeps its set-ID bits unless they are named.
    let kept = if is_directory { 0o6000 } else { 0 };
    if text.first()?.is_ascii_digit() {
        let bits = u32::from_str_radix(str::from_utf8(text).ok()?, 8).ok()?;
        return (bits <= 0o7777).then_some(bits | if text.len() < 5 { mode & kept } else { 0 });
    }
    let is_operator = |byte: &u8| b"+-=".contains(byte);
    let union = |letters: &[u8], known: &[u8], values: &[u32]| {
        let value = |letter| Some(values[known.iter().position(|it| it == letter)?]);
        letters.iter().try_fold(0, |all, letter| Some(all | value(letter)?))
    };
    for clause in text.split(|&byte| byte == b',') {
        let (who, actions) = clause.split_at(clause.iter().position(is_operator)?);
        let who = union(who, b"ugoa", &[0o4700, 0o2070, 0o1007, 0o7777])?;
        for action in actions.chunk_by(|_, next| !is_operator(next)) {
            let search = if is_directory || mode & 0o111 != 0 { 0o111 } else { 0 };
            let [u, g, o] = [6, 3, 0].map(|shift| (mode >> shift & 7) * 0o111);
            let values = [0o444, 0o222, 0o111, search, 0o6000, 0o1000, u, g, o];
            let bits =
                union(&action[1..], b"rwxXstugo", &values)? & if who == 0 { !umask } else { who };
            mode = match action[0] {
                b'+' => mode | bits,
                b'-' => mode & !bits,
                _ => mode & (kept | if who == 0 { 0 } else { !who }) | bits,
            };
        }
    }
    Some(mode)
}
