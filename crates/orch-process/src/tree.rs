//! Finding and stopping a child's descendants.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

/// How long a process has between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(2);

/// The pause between two looks at a tree that is being stopped.
pub(crate) const ROUND: Duration = Duration::from_millis(10);

/// What survives SIGKILL this long belongs to another user or is stuck in the kernel.
const PATIENCE: Duration = Duration::from_secs(30);

/// A process group, and every descendant of its members, whichever group or session it moved to.
pub(crate) struct Tree {
    leader: Pid,
    /// A subreaper, all of whose children belong to the tree.
    adopter: Option<Pid>,
    /// Those found by the last round. They stay in the tree after their parents die.
    members: HashSet<Pid>,
    stopping_since: Option<Instant>,
}

/// A row of the system's table of living processes.
#[derive(Debug, PartialEq, Eq)]
struct Process {
    id: Pid,
    parent: Pid,
    group: Pid,
}

impl Tree {
    pub(crate) fn led_by(leader: Pid) -> Self {
        Self { leader, adopter: None, members: HashSet::new(), stopping_since: None }
    }

    pub(crate) fn with_our_orphans(self) -> Self {
        Self { adopter: Some(Pid::this()), ..self }
    }

    /// One system call that tells a clean exit from one that left something running.
    pub(crate) fn group_exists(&self) -> bool {
        killpg(self.leader, None).is_ok()
    }

    /// Blocks until the tree is gone.
    pub(crate) fn stop(&mut self) {
        while self.signal() && !self.given_up() {
            std::thread::sleep(ROUND);
        }
    }

    /// One round of stopping: SIGTERM once for each process, and SIGKILL after the grace period.
    /// Returns whether any was found.
    pub(crate) fn signal(&mut self) -> bool {
        let late = self.stopping_since.get_or_insert_with(Instant::now).elapsed() >= GRACE;
        // Listing comes first, because a parent's death hides its children.
        let found = match processes() {
            Ok(table) => self.members_in(&table),
            Err(_) if self.group_exists() => vec![Pid::from_raw(-self.leader.as_raw())],
            Err(_) => Vec::new(),
        };
        // A failure to signal means that the process has just gone, or is not ours to stop.
        for &id in &found {
            if late {
                let _ = kill(id, Signal::SIGKILL);
            } else if !self.members.contains(&id) {
                let _ = kill(id, Signal::SIGTERM);
                let _ = kill(id, Signal::SIGCONT);
            }
        }
        self.members = found.into_iter().collect();
        !self.members.is_empty()
    }

    pub(crate) fn given_up(&self) -> bool {
        self.stopping_since.is_some_and(|since| since.elapsed() >= PATIENCE)
    }

    /// Parents tend to come first, so they can stop their own children in their own way.
    fn members_in(&self, table: &[Process]) -> Vec<Pid> {
        let mut found = Vec::new();
        let mut others: HashMap<Pid, Vec<Pid>> = HashMap::new();
        for process in table {
            if process.group == self.leader
                || Some(process.parent) == self.adopter
                || self.members.contains(&process.id)
            {
                found.push(process.id);
            } else {
                others.entry(process.parent).or_default().push(process.id);
            }
        }
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            found.extend(others.remove(parent).unwrap_or_default());
            next += 1;
        }
        found
    }
}

impl Process {
    /// Reads an id and the fields "state parent group". A zombie is not living.
    fn parse(id: &str, fields: &str) -> Option<Self> {
        let pid = |text: &str| text.parse().ok().map(Pid::from_raw);
        let mut fields = fields.split_whitespace();
        fields.next().filter(|state| !state.starts_with('Z'))?;
        Some(Self { id: pid(id)?, parent: pid(fields.next()?)?, group: pid(fields.next()?)? })
    }
}

#[cfg(target_os = "linux")]
fn processes() -> std::io::Result<Vec<Process>> {
    let read = |entry: std::fs::DirEntry| {
        let id = entry.file_name().into_string().ok().filter(|id| id.parse::<u32>().is_ok())?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name, in parentheses, may hold anything, parentheses included.
        Process::parse(&id, String::from_utf8_lossy(&stat).rsplit_once(')')?.1)
    };
    Ok(std::fs::read_dir("/proc")?.flatten().filter_map(read).collect())
}

#[cfg(not(target_os = "linux"))]
fn processes() -> std::io::Result<Vec<Process>> {
    let mut ps = std::process::Command::new("/bin/ps")
        .args(["-A", "-o", "pid=", "-o", "state=", "-o", "ppid=", "-o", "pgid="])
        .stdin(std::process::Stdio::null())
        .stdout(std::process::Stdio::piped())
        .spawn()?;
    let listing = ps.stdout.take().map(std::io::read_to_string).transpose();
    // In the keeper, the reaping thread may get there first.
    let _ = ps.wait();
    let mut table = parse_ps(&listing?.unwrap_or_default());
    table.retain(|process| process.id.as_raw() != ps.id().cast_signed());
    Ok(table)
}

#[cfg(any(test, not(target_os = "linux")))]
fn parse_ps(listing: &str) -> Vec<Process> {
    let rows = listing.lines().filter_map(|row| row.trim_start().split_once(' '));
    rows.filter_map(|(id, fields)| Process::parse(id, fields)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_is_its_group_and_their_descendants_without_zombies() {
        let table = parse_ps(
            "    1 Ss      0     1\n   10 S       5    10\n   11 R+     10    11\n   \
             12 S      11    12\n   13 S       1    10\n   14 Z      10    10\n   20 S   5  20\n",
        );
        let members = Tree::led_by(Pid::from_raw(10)).members_in(&table);
        assert_eq!(members, [10, 13, 11, 12].map(Pid::from_raw));
    }
}
