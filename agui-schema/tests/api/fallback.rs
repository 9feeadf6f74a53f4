use agui_schema::{Level, Limits};
use serde_json::{Value, json};

use crate::{quoted, registry};

#[test]
fn a_valid_output_is_left_alone() {
    let output =
        quoted("\u{feff} {'rows':[['<script>','javascript:x']],'columns':[],'type':'table'}\r\n");
    let rendered = registry().render(&output);
    assert_eq!((rendered.level, rendered.reasons), (Level::Valid, vec![]));
    assert_eq!(rendered.component.unwrap()["rows"], json!([["<script>", "javascript:x"]]));
}

#[test]
fn repairs_keep_what_was_written_and_invent_nothing() {
    let registry = registry();
    for (output, key, kept) in [
        (
            "Use {braces}! ```json\n{'type':'list','items':['a green apple']}\n``` Done.",
            "items",
            "['a green apple']",
        ),
        ("{'type':'other'} {'type':'list','items':['apple',],}}", "items", "['apple']"),
        ("{'type':'list','items':['a','two\nlines'}", "items", "['a','two\\nlines']"),
        ("{'type':'list','items':['a','half a wo", "items", "['a','half a wo']"),
        ("{'type':'list','items':['a','", "items", "['a']"),
        ("{'type':'list','items':[1.50,1e3,true],'x':{'y':1}}", "items", "['1.50','1e3','true']"),
        ("{'type':'list','items':['a',null,'b']}", "items", "['a']"),
        ("{'type':'list','items':['a','b','c','d','e']}", "items", "['a','b','c','d']"),
        ("{'type':'list','items':['a','b',...]}", "items", "['a','b']"),
        ("{'type':'chart','labels':['one','two'],'values':['1.5',12", "values", "[1.5]"),
        ("{'type':'chart','labels':['one','two','six'],'values':[1,'n/a',6]}", "values", "[1]"),
        (
            "{'type':'table','columns':['b','a'],'rows':[{'a':'1','b':'2'},{'c':'3'}]}",
            "rows",
            "[['2','1']]",
        ),
        ("{'type':'table','columns':[string],'rows':[['a']]}", "columns", "[]"),
        (
            "{'type':'table','columns':['first'],'rows':[['a',null,'b'],['c'],['d', $x],[",
            "rows",
            "[['a'],['c'],['d']]",
        ),
        (
            "{'type':'form','title':'Sign up','fields':[{'name':'a'},{'name':'b','kind':'date'}]}",
            "fields",
            "[{'name':'a','kind':'text'}]",
        ),
        ("{'type':'any','name':'A long name','price':1,000}", "price", "null"),
        ("{'type':'any','name':'A long name','quote':'a 'b' c'}", "quote", "null"),
    ] {
        let rendered = registry.render(&quoted(output));
        assert_eq!(rendered.level, Level::Repaired, "{output}: {:?}", rendered.reasons);
        assert_eq!(
            rendered.component.unwrap()[key],
            serde_json::from_str::<Value>(&quoted(kept)).unwrap(),
            "{output}"
        );
    }
}

#[test]
fn what_cannot_be_repaired_is_shown_as_its_text() {
    let registry = registry();
    for (output, text) in [
        (
            "{'type':'chart','labels':['Food','Rent'],'values':[$1,000, $1,200]}",
            "Food, Rent\n$1,000, $1,200",
        ),
        (
            "{'type':'chart','labels':['Food','Rent'],'values':[1,200, 1,000]}",
            "Food, Rent\n1,200, 1,000",
        ),
        ("{'type':'table','columns':['Only']}", "Only"),
        ("{'type':'list','items':['a'],'body':'Most of it is here.'}", "a\nMost of it is here."),
        ("{'type':'list','items':['a']},['The rest was cut off']]}", "a\nThe rest was cut off"),
        (
            "Here:\n```\n{type: 'map', place: 'caf\\u00e9 'Nord'', zoom: null}\n```",
            "Here:\nmap, café \"Nord\"",
        ),
        ("I cannot [really] do that.\u{7}", "I cannot [really] do that."),
        ("<table><tr><td>Vienna</td></tr></table>", "Vienna"),
    ] {
        let rendered = registry.render(&quoted(output));
        assert_eq!(
            (rendered.level, rendered.text.as_deref()),
            (Level::Text, Some(text)),
            "{:?}",
            rendered.reasons
        );
        assert!(rendered.reasons.last().unwrap().message.starts_with("shown as text"));
    }
}

#[test]
fn with_nothing_readable_it_is_raw_and_never_blank() {
    for (output, text) in [("{}", "{}"), ("[[[", "[[["), (" \0\n", "(no content)")] {
        let rendered = registry().render(output);
        assert_eq!((rendered.level, rendered.text.as_deref()), (Level::Raw, Some(text)));
    }
}

#[test]
fn limits_give_a_reason_and_never_a_crash() {
    let deep =
        registry().render(&format!(r#"{{"type":"any","a":"kept","b":{}"#, "[".repeat(1_000_000)));
    assert!(deep.reasons[0].message.contains("more than 100 levels"));

    let mut limits = Limits::default();
    limits.size = 30;
    let long =
        registry().with_limits(limits).render(&quoted("{'type':'list','items':['abc','def']}"));
    assert_eq!((long.level, long.text.as_deref()), (Level::Text, Some("abc")));
    assert!(long.reasons.last().unwrap().message.contains("longer than 30 bytes"));

    let noisy = registry()
        .render(&quoted(&format!("{{'type':'table','columns':[{}]}}", "1,".repeat(10_000))));
    assert_eq!(noisy.reasons.len(), 51);
}

#[test]
fn a_repair_moves_and_invents_no_value() {
    let numbers = json!({"type": "array", "items": {"type": "number"}});
    let strings = json!({"type": "array", "items": {"type": "string"}});
    let mut registry = registry();
    for (name, schema) in [
        (
            "price",
            json!({"properties": {"amount": {"type": "number"}, "unit": {"default": "USD"}}, "required": ["unit"]}),
        ),
        (
            "plot",
            json!({"properties": {"x": strings, "z": {"type": "array", "items": numbers}, "series": {"items": {"properties": {"data": numbers}}}}}),
        ),
        (
            "maybe",
            json!({"properties": {"data": {"anyOf": [{"properties": {"items": strings}}, {"type": "null"}]}}}),
        ),
        (
            "linked",
            json!({"$ref": "#/$defs/B", "$defs": {"B": {"properties": {"text": {}}, "additionalProperties": false}}}),
        ),
    ] {
        registry.register(name, schema).unwrap();
    }
    for (output, pointer, kept) in [
        ("{'type':'price','name':'A long name','amount':$5,'unit':'EUR'}", "", "null"),
        ("{'type':'price','name':'A long name','amount':'12", "/amount", "null"),
        (
            "{'type':'plot','x':['Jan','Feb','Mar'],'series':[{'data':[10,null,30]}]}",
            "/series/0/data",
            "[10]",
        ),
        ("{'type':'plot','x':['Ann','Bob','Cyd'],'z':[[1],['n/a'],[5]]}", "/z", "[[1]]"),
        (
            "{'type':'table','columns':['what','price'],'rows':[['car',1,500],[25,180]]}",
            "/rows",
            "null",
        ),
        ("Like {'type':'list','items':[]}: {'type':'list','items':['tea']}", "", "null"),
        ("{'body':'Sales fell' x,'more':[{'type':'list','items':['a']}]}", "", "null"),
        ("{'type':'maybe','data':{'items':['a',3]}}", "/data/items", "['a','3']"),
        ("{'type':'linked','text':'hi'}", "/text", "'hi'"),
    ] {
        let component = registry.render(&quoted(output)).component.unwrap_or_default();
        assert_eq!(
            component.pointer(pointer).unwrap_or(&Value::Null).to_string(),
            quoted(kept),
            "{output}"
        );
    }
    for (output, text) in
        [("<p>x < 5 mg</p>", "x < 5 mg"), ("{'note':'He said 'stop': go'}", "He said 'stop': go")]
    {
        assert_eq!(registry.render(&quoted(output)).text, Some(quoted(text)));
    }
}
