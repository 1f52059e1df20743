use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::cel::MAX_BYTES;
use crate::cel::parser::MAX_DEPTH;

const TOO_COSTLY: &str = "costs more than";

fn nest(open: &str, core: &str, close: &str, depth: usize) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

/// Half of what a tokio thread has.
fn on_a_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_long_expression_is_refused_but_a_long_chain_of_alternatives_is_not_deep() {
    assert_refused(&[(&format!("true{}", " ".repeat(MAX_BYTES)), "at most 8192 bytes")]);
    assert_hold(&[&format!("{}true", "1 == 2 || ".repeat(800))]);
}

#[test]
fn every_way_to_nest_runs_up_to_the_limit_and_is_refused_beyond_it() {
    on_a_small_stack(|| {
        let json = nest("[", "", "]", 127);
        let deepest_leaves = format!("'{json}'.parseJSON() != 'a'.matches('{}' + '')", nest("(", "a", ")", 31));
        for (open, close) in [
            ("(", ")"),
            ("[", "]"),
            ("{1:", "}"),
            ("dyn(", ")"),
            ("[1].map(x,", ")"),
            ("false?1:", ""),
            ("!(", ")"),
            ("(", ").?a"),
            ("dyn(", "==true)"),
        ] {
            let mut programs =
                (0..).map_while(|depth| Program::compile(&nest(open, &deepest_leaves, close, depth)).ok());
            let deepest = programs.by_ref().take(MAX_DEPTH).last().unwrap();
            let (result, _) = deepest.evaluate_with_cost(&Subject::new(&cluster()), &[]);
            assert!(result.as_ref().err().is_none_or(|error| error.contains("not bool")), "{open}: {result:?}");
            assert_refused(&[(&nest(open, "true", close, 700), "nested more than")]);
        }
        for link in [".a", "[0]", "+1", "==1", ".size()"] {
            assert_refused(&[(&format!("managedCluster{}", link.repeat(1000)), "nested more than")]);
        }
        assert_refused(&[(&nest("!", "true", "", 8000), "nested more than")]);
    });
}

#[test]
fn a_value_far_deeper_than_its_expression_is_compared_and_freed() {
    on_a_small_stack(|| {
        let wrap = format!(".map(x,{})", nest("[", "x", "]", 20));
        let wrap_often = format!(".map(x,[x]{})", wrap.repeat(12));
        assert_hold(&[&format!("[1]{}.all(x, x == x)", wrap_often.repeat(12))]);
        assert_fail(&[(&format!("'%s'.format([1]{}) == ''", wrap_often.repeat(12)), "too deep to format")]);
    });
}

#[test]
fn work_and_memory_that_grow_exponentially_hit_the_cost_limit() {
    let grow = |seed: &str, step: &str| format!("[{seed}]{}.all(x, x == x)", format!(".map(x, {step})").repeat(40));
    for source in [
        nest("[1, 2, 3, 4, 5, 6, 7, 8].all(x, ", "true", ")", 20),
        format!("{} || true", nest("[1, 2, 3, 4, 5, 6, 7, 8].exists(x, ", "1 / 0 == 0", ")", 20)),
        grow("'ab'", "x + x"),
        grow("b'ab'", "x + x"),
        grow("[1]", "x + x"),
        grow("1", "[x, x]"),
        grow("1", "{1: x, 2: x}"),
        grow("'ab'", "x.replace('', x)"),
        grow("'abc'", "x.split('').join(x)"),
        grow("'ab'", "'%s%s'.format([x, x])"),
        grow("'\"'", "strings.quote(x)"),
        format!("'{}'.matches('(a?){{500}}b')", "a".repeat(4000)),
        format!("'{}'.findAll('a*b|a') == []", "a".repeat(4000)),
        "[1, 2, 3, 4].exists(n, 'a'.matches('(a{1000}){1000}' + ''))".to_owned(),
    ] {
        assert_fail(&[(&source, TOO_COSTLY)]);
    }
}

#[test]
fn an_ordinary_search_of_a_large_cluster_is_within_the_limit() {
    let mut cluster = cluster();
    let claim =
        |n| Claim { name: format!("claim-{n}.open-cluster-management.io"), value: format!("[{}1]", "1,".repeat(50)) };
    cluster.status.as_mut().unwrap().cluster_claims = (0..100).map(claim).collect();
    let source =
        r"managedCluster.status.clusterClaims.all(c, c.name.matches(r'^claim-\d+\.') && c.value.parseJSON()[0] == 1)";
    assert_eq!(evaluate_on(&cluster, source), Ok(true));
}

#[test]
fn regular_expressions_that_are_costly_to_compile_are_refused() {
    assert_refused(&[
        ("'a'.matches('(a{1000}){1000}')", "exceeded limit"),
        (&format!("'a'.matches('{}')", nest("(", "a", ")", 200)), "nested"),
        (r"'a'.matches(r'(?i)\p{Any}')", "needs an ASCII pattern"),
        (&["'a'.matches('a{1000}')"; 100].join("||"), TOO_COSTLY),
    ]);
}

#[test]
fn an_error_quotes_little_and_escapes_it() {
    let error = evaluate_on(&cluster(), &format!(r"managedCluster['\x1b{}']", "é".repeat(2000))).unwrap_err();
    assert!(error.len() < 120 && error.contains(r"\u{1b}"), "{error}");
}

fn expression() -> impl Strategy<Value = String> {
    const LEAVES: &str = r"0 -1 2 9223372036854775807 -9223372036854775808 18446744073709551615u 1e308 '' 'é' 'aéb' b'\xff'
        true null [] {} managedCluster duration('2562047h') timestamp(253402300799) quantity('8Ei') r'[\Qé'";
    const FORMS: &str = "(X+Y) (X-Y) (X*Y) (X/Y) (X%Y) (X<Y) (X==Y) -(X) (X)[Y] (X)[?Y] [X,Y] {X:Y} int(X) uint(X) string(X)
        timestamp(X) (X).substring(Y,Z) (X).charAt(Y) (X).indexOf(Y,Z) (X).lastIndexOf(Y,Z) (X).split(Y,Z) (X).findAll(Y+'',Z)
        (X).replace(Y,Y,Z) (X).add(Y) (X).sum() (X).max() (X).getHours() (X).getMilliseconds() (X).map(x,Y) (X).join(Y)
        '%s%.3e%x'.format([X,Y,Z]) (X).format(Y) (X).last() duration(X)";
    let any_of = |words: &'static str| prop::sample::select(words.split_whitespace().collect::<Vec<_>>());
    any_of(LEAVES).prop_map(str::to_owned).prop_recursive(2, 8, 3, move |inner| {
        (any_of(FORMS), [inner.clone(), inner.clone(), inner]).prop_map(|(form, [a, b, c])| {
            let fill = |slot: char| match slot {
                'X' => a.clone(),
                'Y' => b.clone(),
                'Z' => c.clone(),
                other => other.to_string(),
            };
            form.chars().map(fill).collect()
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn extreme_operands_give_a_value_or_an_error(source in expression()) {
        let result = evaluate_on(&cluster(), &format!("[{source}].size() == 1"));
        prop_assert_ne!(result, Ok(false));
    }

    #[test]
    fn any_text_compiles_or_is_refused_with_a_position(text in r#"[-\\'"\[\]{}().:^?!0189abeErxuQé ]{0,12}"#) {
        for source in [format!("''.matches(r'''{text}''')"), text] {
            if let Err(refusal) = Program::compile(&source) {
                prop_assert!(refusal.message.starts_with("CEL, at character"), "{refusal}");
            }
        }
    }
}
