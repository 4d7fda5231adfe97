//! The search for the tasks that make a gate fail.

/// Finds a set of tasks that fails together, in which each task is needed for the failure.
///
/// `tasks` has each task after its dependencies, and is known to fail as a whole and to pass when
/// empty. `fails` tries a set; its error, typically "run this first", ends the search. The same
/// answers always lead to the same questions, so the search resumes by starting again.
///
/// A guilty task or pair among `n` takes at most `2 * ceil(log2(n)) + 1` tries.
pub(super) fn search<E>(
    tasks: &[usize],
    mut fails: impl FnMut(&[usize]) -> Result<bool, E>,
) -> Result<Vec<usize>, E> {
    let mut guilty = Vec::new();
    let mut suspects = tasks;
    // The guilty and the suspects always fail together.
    while !suspects.is_empty() {
        // Whether one task fails alone is left to the bisection, which answers it for free.
        if guilty.len() > 1 && fails(&guilty)? {
            break;
        }
        let (mut fewest, mut enough) = (usize::from(guilty.len() != 1), suspects.len());
        while fewest < enough {
            let middle = fewest.midpoint(enough);
            if fails(&[&guilty, &suspects[..middle]].concat())? {
                enough = middle;
            } else {
                fewest = middle + 1;
            }
        }
        let Some((&last, earlier)) = suspects[..enough].split_last() else { break };
        guilty.push(last);
        suspects = earlier;
    }
    guilty.sort_unstable();
    Ok(guilty)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    #[test]
    fn finds_every_clash_among_eight_tasks_and_any_pair_in_seven_tries() {
        let tasks: Vec<_> = (0..8).collect();
        for bits in 1..=u8::MAX {
            let clash: Vec<_> = (0..8).filter(|task| bits & (1 << task) != 0).collect();
            let mut tries = 0;
            let Ok(found) = search(&tasks, |set| {
                tries += 1;
                Ok::<_, Infallible>(clash.iter().all(|task| set.contains(task)))
            });
            assert_eq!(found, clash);
            assert!(clash.len() > 2 || tries <= 7, "{clash:?} took {tries} tries");
        }
    }
}
