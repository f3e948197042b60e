//! `wait`, `jobs`, `fg`, `bg` and `disown`.

use std::io;
use std::os::unix::process::ExitStatusExt;

use agentbox_tool::Exit;
use bstr::ByteSlice;

use crate::exec::Job;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Status, Unwind, settle};
use crate::sys::{self, Pid, signal};
use crate::text::{Bytes, decimal, digits};

const NO_SUCH_CHILD: Status = 127;

pub fn no_job_control(shell: &mut Shell, _: &[Bytes]) -> Flow<Status> {
    Err(shell.reject("no job control"))
}

impl Shell {
    /// The job that a word such as `%1` or `%sleep` means.
    pub(super) fn job(&mut self, word: &[u8]) -> Flow<Job> {
        let mut jobs = self.jobs.list.iter().rev();
        let found = match word.strip_prefix(b"%").unwrap_or(word) {
            b"" | b"%" | b"+" => jobs.next(),
            b"-" => jobs.take(2).next_back(),
            text if let Some(number) = digits(text) => jobs.find(|job| job.number == number),
            [b'?', text @ ..] => jobs.find(|job| job.text.contains_str(text)),
            text => jobs.find(|job| job.text.starts_with(text)),
        };
        found.cloned().ok_or_else(|| self.reject(bytes![word, ": no such job"]))
    }

    /// The processes that an operand of `wait` or `disown` means.
    fn processes(&mut self, word: &[u8]) -> Flow<Vec<Pid>> {
        if word.starts_with(b"%") {
            return self.job(word).map(|job| job.pids).map_err(|_| Unwind::Failed(NO_SUCH_CHILD));
        }
        let pid = digits(word).filter(|&pid| pid > 0);
        let pid =
            pid.ok_or_else(|| self.reject(bytes!["`", word, "': not a pid or valid job spec"]))?;
        Ok(self
            .jobs
            .list
            .iter()
            .find(|job| job.pids.contains(&pid))
            .map_or_else(|| vec![pid], |job| job.pids.clone()))
    }

    /// Waits until a child ends, and says whether there was one. A trapped signal ends `wait`.
    fn collect_one(&mut self, pid: Pid) -> Flow<bool> {
        if let Some(number) = signal::pending().filter(|&number| number != libc::SIGCHLD) {
            return Err(Unwind::Failed(128 + number as Status));
        }
        match sys::wait(pid, true) {
            Ok(ended) => ended.into_iter().for_each(|ended| self.jobs.note(ended)),
            Err(error) => return Ok(error.kind() == io::ErrorKind::Interrupted),
        }
        Ok(true)
    }

    /// Waits for the stages of a job, and drops it from the list.
    fn finish_job(&mut self, pids: &[Pid]) -> Flow<Status> {
        let mut statuses = Vec::new();
        for pid in pids {
            while !self.jobs.ended.contains_key(pid) {
                if !self.collect_one(*pid)? {
                    self.reject(format!("pid {pid} is not a child of this shell"));
                    return Ok(NO_SUCH_CHILD);
                }
            }
            statuses.push(Exit::from(self.jobs.ended[pid]).code());
        }
        self.announce_killed_jobs();
        self.jobs.list.retain(|job| job.pids != pids);
        Ok(self.overall(&statuses))
    }

    /// The first of `candidates` to end.
    fn first_to_end(&mut self, mut candidates: Vec<Vec<Pid>>) -> Flow<Option<Vec<Pid>>> {
        self.jobs.collect();
        loop {
            if let Some(at) = candidates
                .iter()
                .position(|pids| pids.iter().all(|pid| self.jobs.ended.contains_key(pid)))
            {
                return Ok(Some(candidates.swap_remove(at)));
            }
            if candidates.is_empty() || !self.collect_one(-1)? {
                return Ok(None);
            }
        }
    }
}

pub fn wait(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "fnp:")?;
    let mut all: Vec<_> = shell
        .jobs
        .list
        .iter()
        .filter(|job| !job.is_inherited)
        .map(|job| job.pids.clone())
        .collect();
    let finish = |shell: &mut Shell, pids: &[Pid]| {
        let status = shell.finish_job(pids)?;
        if shell.has(Switch::Posix) {
            pids.iter().for_each(|pid| _ = shell.jobs.ended.remove(pid));
        }
        flags
            .value(b'p')
            .map_or(Ok(()), |name| shell.assign_operand(name, decimal(pids[pids.len() - 1])))
            .map(|()| status)
    };
    if flags.has(b'n') {
        if !flags.operands.is_empty() {
            all = flags.operands.iter().filter_map(|word| shell.processes(word).ok()).collect();
        }
        return shell.first_to_end(all)?.map_or(Ok(NO_SUCH_CHILD), |pids| finish(shell, &pids));
    }
    if flags.operands.is_empty() {
        all.iter().try_for_each(|pids| shell.finish_job(pids).map(drop))?;
        // The latest process substitution is waited for too.
        if let Some(pid) = shell.jobs.substitution.take() {
            while !shell.jobs.ended.contains_key(&pid) && shell.collect_one(pid)? {}
        }
    }
    flags.operands.iter().try_fold(0, |_, word| match shell.processes(word) {
        Ok(pids) => finish(shell, &pids),
        Err(unwind) => settle(Err(unwind)),
    })
}

pub fn jobs(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "lprs")?;
    shell.jobs.collect();
    let chosen = match flags.operands {
        [] => shell.jobs.list.clone(),
        words => words.iter().map(|word| shell.job(word)).collect::<Flow<_>>()?,
    };
    let latest: Vec<_> = shell.jobs.list.iter().rev().take(2).map(|job| job.number).collect();
    for job in chosen {
        let ended = job
            .pids
            .last()
            .and_then(|pid| shell.jobs.ended.get(pid))
            .filter(|_| shell.jobs.has_ended(&job));
        if flags.has(b's') || (flags.has(b'r') && ended.is_some()) {
            continue;
        }
        if flags.has(b'p') {
            shell.print_line(decimal(job.pids[0]));
            continue;
        }
        let state = match ended.map(|status| (status.signal(), status.code().unwrap_or(0))) {
            None => "Running".into(),
            Some((Some(number), _)) => signal::description(number),
            Some((None, 0)) => "Done".into(),
            Some((None, code)) => format!("Exit {code}"),
        };
        let mark =
            latest.iter().position(|&number| number == job.number).map_or(' ', |at| ['+', '-'][at]);
        let pid = if flags.has(b'l') { format!("{:5}", job.pids[0]) } else { String::new() };
        let is_running = ended.is_none();
        shell.print_line(bytes![
            format!("[{}]{mark} {pid} {state:24}", job.number),
            job.text,
            if is_running { " &" } else { "" }
        ]);
        shell.jobs.list.retain(|listed| is_running || listed.number != job.number);
    }
    Ok(0)
}

/// Lets the job that `word` names, or else the latest, go on if it was stopped.
fn resume(shell: &mut Shell, word: Option<&Bytes>) -> Flow<Job> {
    if !shell.has(Switch::Monitor) || shell.is_subshell {
        return Err(shell.reject("no job control"));
    }
    let job = shell.job(word.map_or(b"%%", |word| word))?;
    for &pid in job.pids.iter().filter(|pid| !shell.jobs.ended.contains_key(pid)) {
        // Its group is gone if it has just ended.
        let _ = signal::send(-pid, libc::SIGCONT);
    }
    Ok(job)
}

/// The job is waited for, but is not given the terminal.
pub fn foreground(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let word = shell.flags(args, "")?.operands.first();
    let job = resume(shell, word)?;
    shell.print_line(&job.text);
    shell.flush()?;
    shell.finish_job(&job.pids)
}

pub fn background(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let words = shell.flags(args, "")?.operands;
    let words = words.iter().map(Some).chain(words.is_empty().then_some(None));
    shell.for_each(words, |shell, word| resume(shell, word).map(drop))
}

pub fn disown(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "ahr")?;
    let words = match flags.operands {
        [] if flags.has(b'a') || flags.has(b'r') => {
            shell.jobs.list.iter().map(|job| bytes!["%", decimal(job.number)]).collect()
        }
        [] => vec![b"%%".into()],
        words => words.to_vec(),
    };
    shell.for_each(words, |shell, word| {
        let pids = shell.processes(&word).map_err(|_| Unwind::Failed(1))?;
        // `-h` only spares the job a hangup, which this shell never sends.
        if !flags.has(b'h') {
            shell.jobs.list.retain(|job| job.pids != pids);
        }
        Ok(())
    })
}
