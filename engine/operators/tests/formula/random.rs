//! Seeded random formulas: each gives values or a coded error, whatever the batches.

use crate::table::{ATTRIBUTE, batch, run_on};

const LEAVES: &str = "n n wide id x x paid fee fee huge day time region tags v nil true 0 1 2 -1 0.5 1e300 \
    9007199254740993 99999999999999999999999999999999999999 1e-38 'North' 'gift' '' '2025-03-09' ['new'] []";
const SHAPES: &str = "@+@ @-@ @*@ @/@ @%@ @**@ -@ !@ @==@ @!=@ @<@ @>=@ @&&@ @||@ @??@ @?@:@ paid?@:@ \
    @~in~@ @~in~[@,@] @~in~@..@ @[@] [@,@][@] @[1:] @~contains~@ abs(@) round(@) round(@,2) ceil(@) int(@) \
    float(@) decimal(@) string(@) min(@,@) median(@,@) mean(@) sum(@) len(@) lower(@) split(@,@) \
    replace(@,@,@) join(@,'-') has_all(@,@) set_union(@,@) dice(@,@) popcount(@) weekday(@) to_day(@) \
    date_trunc('year',@) vsd(@) vmean([@,@]) dist(@,[@,@,@]) vzscore(@) range_label('sizes',@)";

struct Random(u64);

impl Random {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) as usize % count
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        let words: Vec<&str> = words.split(' ').collect();
        words[self.below(words.len())]
    }

    fn formula(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self.word(LEAVES).to_owned();
        }
        let shape = self.word(SHAPES);
        let expand = |character| match character {
            '@' => {
                let depth = self.below(depth);
                format!("({})", self.formula(depth))
            }
            '~' => " ".to_owned(),
            other => other.to_string(),
        };
        shape.chars().map(expand).collect()
    }
}

#[test]
fn formulas_give_the_same_values_in_any_batches() {
    let (mut random, batch, mut faults, mut evaluated) = (Random(1), batch(), Vec::new(), 0);
    for round in 0..6_000 {
        let text = random.formula(1 + round % 3);
        match run_on(&batch, &text, ATTRIBUTE) {
            Ok(whole) => {
                let part = |start, rows| {
                    run_on(&batch.slice(start, rows), &text, ATTRIBUTE)
                        .unwrap_or_else(|fault| format!("{fault}"))
                };
                assert_eq!(format!("{} {}", part(0, 1), part(1, 3)), whole, "{text}");
                // With no rows every branch counts as taken, so a constant in one can overflow.
                let none = part(0, 0);
                assert!(none.is_empty() || none.contains("OVERFLOW"), "{text}");
                evaluated += 1;
            }
            Err(fault) if fault.code.name() == "SERVICE_INTERNAL" => {
                faults.push(format!("{text}: {fault}"))
            }
            Err(_) => {}
        }
    }
    assert!(faults.is_empty(), "{:#?}", &faults[..faults.len().min(12)]);
    assert!(evaluated > 1_000, "{evaluated}");
}

#[test]
fn any_text_is_answered() {
    const PIECES: &str = "( ) [ ] { } ? : . .. ?. , ; = \" ' ` \\ \\u é 0x 1e + - /* // | not in let if else $env params \n";
    let (mut random, batch) = (Random(2), batch());
    for round in 0..10_000 {
        let text: String = (0..round % 8)
            .map(|_| {
                let words = [PIECES, PIECES, LEAVES][random.below(3)];
                random.word(words)
            })
            .collect();
        if let Err(fault) = run_on(&batch, &text, ATTRIBUTE) {
            assert_ne!(fault.code.name(), "SERVICE_INTERNAL", "{text}");
        }
    }
}
