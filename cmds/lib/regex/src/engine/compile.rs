//! From a tree to a program.

use super::program::{Inst, NextBytes, Program, Run, Split};
use crate::class::Class;
use crate::tree::{Node, UNBOUNDED};
use crate::{Error, RegexOptions};

/// How many instructions counted repetitions may expand to.
const MOST_COPIED: usize = 1 << 20;
/// How many times a list of words is divided by their common prefixes.
const TRIE_DEPTH: usize = 32;

struct Compiler {
    insts: Vec<Inst>,
    slots: usize,
    options: RegexOptions,
    uses_runs: bool,
    is_regular: bool,
    copied: usize,
    /// The places kept for calls, each with its group.
    calls: Vec<(usize, usize)>,
}

impl Program {
    /// The program for the backtracking matcher.
    pub fn for_backtracking(
        tree: &Node,
        groups: usize,
        options: RegexOptions,
    ) -> Result<Self, Error> {
        let mut program = Self::compile(tree, groups, options, true)?;
        program.analyse();
        Ok(program)
    }

    /// The program for the Pike VM, in which no instruction takes more than one character.
    pub fn for_pike(tree: &Node, groups: usize, options: RegexOptions) -> Result<Self, Error> {
        Self::compile(tree, groups, options, false)
    }

    fn compile(
        tree: &Node,
        groups: usize,
        options: RegexOptions,
        uses_runs: bool,
    ) -> Result<Self, Error> {
        let reported_slots = 2 * (groups + 1);
        let is_regular = tree.is_regular();
        let mut compiler = Compiler {
            insts: Vec::new(),
            slots: reported_slots,
            options,
            uses_runs,
            is_regular,
            copied: 0,
            calls: Vec::new(),
        };
        compiler.node(tree)?;
        compiler.insts.push(Inst::Match);
        compiler.called_groups(tree)?;
        let Compiler { insts, slots, .. } = compiler;
        Ok(Self {
            insts,
            slots,
            reported_slots,
            utf8: options.utf8,
            is_regular,
            has_backrefs: tree.any(&|node| matches!(node, Node::Backref { .. } | Node::IsSet(_))),
            is_contextual: tree.any(&|node| matches!(node, Node::Origin | Node::Skip)),
            first: NextBytes::OPEN,
        })
    }
}

impl Compiler {
    fn push(&mut self, inst: Inst) -> usize {
        self.insts.push(inst);
        self.insts.len() - 1
    }

    /// Compiles a copy of each group that is called, and points the calls to it.
    fn called_groups(&mut self, tree: &Node) -> Result<(), Error> {
        let frame = self.new_slots(usize::from(!self.calls.is_empty()));
        let mut targets = std::collections::HashMap::new();
        while let Some((hole, group)) = self.calls.pop() {
            let target = *targets.entry(group).or_insert(self.insts.len());
            self.insts[hole] = Inst::Call { target, frame };
            if target == self.insts.len() {
                self.copy(tree.group(group).unwrap_or(&Node::EMPTY))?;
                self.push(Inst::Return { frame });
            }
        }
        Ok(())
    }

    /// Keeps a place for an instruction whose target is not yet known.
    fn hole(&mut self) -> usize {
        self.push(Inst::Fail)
    }

    /// Fills `hole` with a choice between `body` and whatever is compiled next.
    fn choose(&mut self, hole: usize, body: usize, prefers_body: bool) {
        let after = self.insts.len();
        let targets = if prefers_body { [body, after] } else { [after, body] };
        self.insts[hole] = Inst::Split(Box::new(Split { targets, guards: [NextBytes::OPEN; 2] }));
    }

    fn new_slots(&mut self, count: usize) -> usize {
        self.slots += count;
        self.slots - count
    }

    fn node(&mut self, node: &Node) -> Result<(), Error> {
        let last = match node {
            Node::Literal { bytes, fold } => return self.words(&[bytes], *fold, 0),
            Node::Concat(nodes) => return nodes.iter().try_for_each(|node| self.node(node)),
            Node::Alternate(nodes) => return self.alternate(nodes),
            Node::Repeat { node, min, max, greedy } => {
                return self.repeat(node, *min, *max, *greedy);
            }
            Node::Around { node, negated: true } => return self.forbid(node),
            Node::Class(class) => Inst::Class(class.clone()),
            Node::Look(look) => Inst::Look(*look),
            Node::Backref { group, fold } => Inst::Backref { group: *group, fold: *fold },
            Node::Back(count) => Inst::Back(*count),
            Node::Keep => Inst::Save(0),
            Node::Origin => Inst::Origin,
            Node::Skip => Inst::Skip,
            Node::IsSet(group) => Inst::IsSet(*group),
            Node::Call(group) => {
                self.calls.push((self.insts.len(), *group));
                Inst::Fail
            }
            Node::Group(group, inner) => {
                let from = if self.is_regular { 2 * group } else { self.new_slots(1) };
                self.push(Inst::Save(from));
                self.node(inner)?;
                if self.is_regular {
                    Inst::Save(from + 1)
                } else {
                    Inst::Close { group: *group, from }
                }
            }
            Node::Atomic(inner) | Node::Around { node: inner, .. } => {
                let slot = self.new_slots(2);
                self.push(Inst::Enter(slot));
                self.node(inner)?;
                Inst::Cut { slot, rewind: matches!(node, Node::Around { .. }) }
            }
        };
        self.push(last);
        Ok(())
    }

    fn forbid(&mut self, node: &Node) -> Result<(), Error> {
        let slot = self.new_slots(2);
        self.push(Inst::Enter(slot));
        let hole = self.hole();
        self.node(node)?;
        self.insts.extend([Inst::Cut { slot, rewind: false }, Inst::Fail]);
        self.choose(hole, hole + 1, true);
        Ok(())
    }

    fn alternate(&mut self, nodes: &[Node]) -> Result<(), Error> {
        let fold = self.options.ignore_case;
        let mut words = Vec::new();
        let mut others = Vec::new();
        // Order decides nothing among plain words when the longest match is wanted.
        let may_reorder = self.options.wants_longest() && nodes.len() > 8;
        for node in nodes {
            match node {
                Node::Literal { bytes, fold: same } if may_reorder && *same == fold => {
                    words.push(bytes.as_slice());
                }
                _ => others.push(Some(node)),
            }
        }
        if !words.is_empty() {
            words.sort_unstable();
            words.dedup();
            others.push(None);
        }
        self.branches(&others, |this, node| match node {
            Some(node) => this.node(node),
            None => this.words(&words, fold, 0),
        })
    }

    /// Compiles sorted words as a trie, so that a long list is not tried one word at a time.
    fn words(&mut self, words: &[&[u8]], fold: bool, depth: usize) -> Result<(), Error> {
        let (first, last) = (words[0], words[words.len() - 1]);
        let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        self.insts.extend(first[..shared].iter().map(|&byte| {
            match byte {
                b'a'..=b'z' if fold => Class::of_three_cases(byte, self.options)
                    .map_or(Inst::Letter(byte), |class| Inst::Class(class.into())),
                _ => Inst::Byte(byte),
            }
        }));
        if words.len() == 1 {
            return Ok(());
        }
        let tails: Vec<_> = words.iter().map(|word| &word[shared..]).collect();
        let families: Vec<_> =
            tails.chunk_by(|a, b| depth < TRIE_DEPTH && a.first() == b.first()).collect();
        self.branches(&families, |this, family| this.words(family, fold, depth + 1))
    }

    fn branches<T>(
        &mut self,
        branches: &[T],
        compile: impl Fn(&mut Self, &T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut exits = Vec::new();
        for (index, branch) in branches.iter().enumerate() {
            let hole = (index + 1 < branches.len()).then(|| self.hole());
            compile(self, branch)?;
            if let Some(hole) = hole {
                exits.push(self.hole());
                self.choose(hole, hole + 1, true);
            }
        }
        let end = self.insts.len();
        exits.into_iter().for_each(|exit| self.insts[exit] = Inst::Jump(end));
        Ok(())
    }

    fn repeat(&mut self, node: &Node, min: u32, max: u32, greedy: bool) -> Result<(), Error> {
        if self.uses_runs
            && greedy
            && let Some(class) = as_class(node, self.options)
        {
            self.push(Inst::Run(Box::new(Run { class, min, max, follow: None })));
            return Ok(());
        }
        if max != UNBOUNDED {
            (0..min).try_for_each(|_| self.copy(node))?;
            let mut holes = Vec::new();
            let shuns_empty = self.options.wants_longest() && node.may_be_empty();
            for round in min..max {
                holes.push(self.hole());
                if shuns_empty && round > 0 { self.nonempty(node)? } else { self.copy(node)? }
            }
            holes.into_iter().for_each(|hole| self.choose(hole, hole + 1, greedy));
            return Ok(());
        }
        let skip = (min == 0).then(|| self.hole());
        (1..min).try_for_each(|_| self.copy(node))?;
        if node.may_be_empty() {
            self.guarded_loop(node, greedy)?;
        } else {
            let body = self.insts.len();
            self.node(node)?;
            let again = self.hole();
            self.choose(again, body, greedy);
        }
        if let Some(skip) = skip {
            self.choose(skip, skip + 1, greedy);
        }
        Ok(())
    }

    /// One or more rounds of what may match nothing. In Perl an empty round ends the loop; in
    /// POSIX only the first may be empty.
    fn guarded_loop(&mut self, node: &Node, greedy: bool) -> Result<(), Error> {
        if self.options.wants_longest() {
            self.copy(node)?;
            let again = self.hole();
            self.nonempty(node)?;
            self.push(Inst::Jump(again));
            self.choose(again, again + 1, greedy);
        } else {
            let slot = self.new_slots(1);
            let body = self.push(Inst::Save(slot));
            self.node(node)?;
            self.push(Inst::Progress { slot, exit: Some(self.insts.len() + 2) });
            let again = self.hole();
            self.choose(again, body, greedy);
        }
        Ok(())
    }

    fn nonempty(&mut self, node: &Node) -> Result<(), Error> {
        let slot = self.new_slots(1);
        self.push(Inst::Save(slot));
        self.copy(node)?;
        self.push(Inst::Progress { slot, exit: None });
        Ok(())
    }

    fn copy(&mut self, node: &Node) -> Result<(), Error> {
        let (length, copied) = (self.insts.len(), self.copied);
        self.node(node)?;
        self.copied = self.copied.max(copied + self.insts.len() - length) + 1;
        if self.copied > MOST_COPIED { Err(Error::too_big()) } else { Ok(()) }
    }
}

fn as_class(node: &Node, options: RegexOptions) -> Option<Class> {
    match node {
        Node::Class(class) => Some((**class).clone()),
        Node::Literal { bytes, fold } if bytes.len() == 1 => {
            let mut class = Class::default();
            class.bytes.add(bytes[0]);
            Some(class.finish_folded(*fold, options))
        }
        _ => None,
    }
}
