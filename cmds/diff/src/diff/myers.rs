//! Myers's search for a shortest edit script, in linear space.
//!
//! Ties are broken as GNU diff breaks them: diagonals are tried from the highest down, and a
//! deletion is preferred to an insertion that reaches as far.

/// A place in the edit graph: how many items of each sequence lie behind.
#[derive(Clone, Copy)]
struct Point {
    x: isize,
    y: isize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Exhaustive,
    /// Once a search has gone on for long, the best place so far is taken as the split.
    Bounded,
}

/// The furthest `x` reached on each diagonal `x - y`, by a search from one corner.
struct Front {
    reach: Vec<isize>,
    shift: isize,
    low: isize,
    high: isize,
}

impl Front {
    #[inline]
    fn at(&self, diagonal: isize) -> isize {
        self.reach[(diagonal + self.shift) as usize]
    }

    #[inline]
    fn set(&mut self, diagonal: isize, x: isize) {
        self.reach[(diagonal + self.shift) as usize] = x;
    }

    fn start(&mut self, corner: Point) {
        (self.low, self.high) = (corner.x - corner.y, corner.x - corner.y);
        self.set(self.low, corner.x);
    }

    /// Moves to the diagonals that one more edit can reach, fenced with a value that never wins.
    fn widen(&mut self, from: Point, to: Point, fence: isize) {
        if self.low > from.x - to.y {
            self.low -= 1;
            self.set(self.low - 1, fence);
        } else {
            self.low += 1;
        }
        if self.high < to.x - from.y {
            self.high += 1;
            self.set(self.high + 1, fence);
        } else {
            self.high -= 1;
        }
    }

    #[inline]
    fn diagonals(&self) -> impl Iterator<Item = isize> + use<> {
        let high = self.high;
        (0..(high - self.low) / 2 + 1).map(move |step| high - 2 * step)
    }

    #[inline]
    fn covers(&self, diagonal: isize) -> bool {
        self.low <= diagonal && diagonal <= self.high
    }
}

struct Search<'a> {
    old: &'a [u32],
    new: &'a [u32],
    forward: Front,
    backward: Front,
    /// The number of edits from each end after which a bounded search gives up.
    patience: usize,
}

/// Calls `edit(0, i)` for each item deleted from `old`, and `edit(1, i)` for each inserted in `new`.
pub fn edits(old: &[u32], new: &[u32], effort: Effort, mut edit: impl FnMut(usize, usize)) {
    let size = old.len() + new.len() + 3;
    let front = || Front { reach: vec![0; size], shift: new.len() as isize + 1, low: 0, high: 0 };
    let patience = (2 << (size.ilog2() / 2)).max(4096);
    let mut search = Search { old, new, forward: front(), backward: front(), patience };
    let end = Point { x: old.len() as isize, y: new.len() as isize };
    let mut pending = vec![(Point { x: 0, y: 0 }, end, effort)];
    while let Some((from, to, effort)) = pending.pop() {
        let from = search.follow(from, to);
        let to = search.follow_back(to, from);
        if from.x == to.x || from.y == to.y {
            (from.x..to.x).for_each(|x| edit(0, x as usize));
            (from.y..to.y).for_each(|y| edit(1, y as usize));
        } else {
            let (middle, [before, after]) = search.split(from, to, effort);
            pending.extend([(middle, to, after), (from, middle, before)]);
        }
    }
}

impl Search<'_> {
    #[inline]
    fn follow(&self, Point { mut x, mut y }: Point, limit: Point) -> Point {
        while x < limit.x && y < limit.y && self.old[x as usize] == self.new[y as usize] {
            (x, y) = (x + 1, y + 1);
        }
        Point { x, y }
    }

    #[inline]
    fn follow_back(&self, Point { mut x, mut y }: Point, limit: Point) -> Point {
        while x > limit.x && y > limit.y && self.old[x as usize - 1] == self.new[y as usize - 1] {
            (x, y) = (x - 1, y - 1);
        }
        Point { x, y }
    }

    /// A place on a short path between two corners, and the effort that each half deserves.
    fn split(&mut self, from: Point, to: Point, effort: Effort) -> (Point, [Effort; 2]) {
        self.forward.start(from);
        self.backward.start(to);
        let meets_going_forward = (self.forward.low - self.backward.low) & 1 == 1;
        let mut cost = 0;
        while effort == Effort::Exhaustive || cost < self.patience {
            cost += 1;
            self.forward.widen(from, to, -1);
            for diagonal in self.forward.diagonals() {
                let x = (self.forward.at(diagonal - 1) + 1).max(self.forward.at(diagonal + 1));
                let end = self.follow(Point { x, y: x - diagonal }, to);
                self.forward.set(diagonal, end.x);
                if meets_going_forward
                    && self.backward.covers(diagonal)
                    && self.backward.at(diagonal) <= end.x
                {
                    return (end, [Effort::Exhaustive; 2]);
                }
            }
            self.backward.widen(from, to, isize::MAX);
            for diagonal in self.backward.diagonals() {
                let x = self.backward.at(diagonal - 1).min(self.backward.at(diagonal + 1) - 1);
                let end = self.follow_back(Point { x, y: x - diagonal }, from);
                self.backward.set(diagonal, end.x);
                if !meets_going_forward
                    && self.forward.covers(diagonal)
                    && end.x <= self.forward.at(diagonal)
                {
                    return (end, [Effort::Exhaustive; 2]);
                }
            }
        }
        self.furthest(from, to)
    }

    /// The place that either front has carried furthest from its corner.
    fn furthest(&self, from: Point, to: Point) -> (Point, [Effort; 2]) {
        let sum = |point: &Point| point.x + point.y;
        let on = |diagonal: isize, x: isize| Point { x, y: x - diagonal };
        let ahead =
            self.forward.diagonals().map(|d| on(d, self.forward.at(d).min(to.x).min(to.y + d)));
        let ahead = ahead.min_by_key(|point| -sum(point)).unwrap_or(from);
        let behind = self
            .backward
            .diagonals()
            .map(|d| on(d, self.backward.at(d).max(from.x).max(from.y + d)));
        let behind = behind.min_by_key(sum).unwrap_or(to);
        if sum(&to) - sum(&behind) < sum(&ahead) - sum(&from) {
            (ahead, [Effort::Exhaustive, Effort::Bounded])
        } else {
            (behind, [Effort::Bounded, Effort::Exhaustive])
        }
    }
}
