//! What a git index stages. `git status` rewrites the file to refresh its times, and stages nothing by that.

use std::path::Path;

pub(super) fn is_git_index(path: &Path) -> bool {
    path.ends_with("index") && path.iter().any(|part| part == ".git")
}

/// Each entry's mode, object, flags and name, or `None` for a file that is not an index.
pub(super) fn staged(index: &[u8]) -> Option<Vec<u8>> {
    [20, 32].into_iter().find_map(|hash| entries(index, hash))
}

fn entries(index: &[u8], hash: usize) -> Option<Vec<u8>> {
    const STAT: usize = 40;
    let number =
        |at| Some(u32::from_be_bytes(*index.strip_prefix(b"DIRC")?.get(at..)?.first_chunk()?));
    let (version, count, mut rest, mut staged) =
        (number(0)?, number(4)?, index.get(12..)?, Vec::new());
    for _ in 0..count {
        let flags = u16::from_be_bytes(*rest.get(STAT + hash..)?.first_chunk()?);
        let mut name = STAT + hash + if flags & 0x4000 == 0 { 2 } else { 4 };
        if version == 4 {
            // A number of varying length says how much of the last name to drop.
            name += rest.get(name..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
        }
        let end = name + memchr::memchr(0, rest.get(name..)?)?;
        (version == 4 || usize::from(flags & 0xfff) == (end - name).min(0xfff)).then_some(())?;
        staged.extend([&rest[24..28], &rest[STAT..=end]].concat());
        rest = rest.get(if version == 4 { end + 1 } else { (end + 8) & !7 }..)?;
    }
    Some(staged)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_refresh_stages_nothing_and_no_damage_makes_it_panic() {
        let mut rng = fastrand::Rng::with_seed(14);
        for setup in [
            "git init -q",
            "git init -q --object-format=sha256",
            "git init -q; git config index.version 4",
        ] {
            let dir = tempfile::tempdir().unwrap();
            let index_after = |script: &str| {
                let mut shell = Command::new("sh");
                shell
                    .args(["-ec", script])
                    .current_dir(&dir)
                    .env_clear()
                    .env("PATH", std::env::var_os("PATH").unwrap());
                assert!(shell.output().unwrap().status.success(), "{script}");
                std::fs::read(dir.path().join(".git/index")).unwrap()
            };
            let first = index_after(&format!(
                "{setup}; mkdir d; touch d/a d/abc new; git add d; git add -N new"
            ));
            let refreshed = index_after("touch -d 2001-01-01 d/a; git status");
            let changed = index_after("echo x > d/abc; git add d");
            assert!(first != refreshed && staged(&first).is_some());
            assert!(staged(&first) == staged(&refreshed) && staged(&first) != staged(&changed));
            for _ in 0..500 {
                let mut damaged = first[..rng.usize(1..first.len())].to_vec();
                let at = rng.usize(..damaged.len());
                damaged[at] = rng.u8(..);
                assert!(staged(&damaged).is_none_or(|it| it.len() <= damaged.len()));
            }
        }
    }
}
