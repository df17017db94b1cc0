use fulmar_state::{Catalog, DEFAULT_DATABASE, RoleId};

use super::rule::Rule;
use super::table::SETTINGS;
use super::*;

fn authority(catalog: &Catalog) -> Authority<'_> {
    Authority { catalog, login: RoleId::BOOTSTRAP, database: DEFAULT_DATABASE }
}

fn starting_with(startup: &[(String, String)]) -> Settings {
    Settings::new(authority(&Catalog::new()).initial_values(startup).unwrap().0)
}

fn set(settings: &mut Settings, name: &str, text: &str, local: bool) -> Result<()> {
    settings.set(&Assignment { name: name.into(), text: Some(text.into()), local }, authority(&Catalog::new()))
}

#[test]
fn every_default_is_in_its_printed_form() {
    let catalog = Catalog::new();
    let mut values = Values::new(authority(&catalog));
    assert_eq!(values.get("max_connections"), Some(&*crate::engine::MAX_SESSIONS.to_string()));
    assert_eq!(*values.path, parse::search_path(values.get("search_path").unwrap()).unwrap());
    for (setting, _) in SETTINGS.iter().filter(|(setting, _)| !matches!(setting.rule, Rule::Fixed | Rule::SessionUser))
    {
        assert_eq!(setting.accept(setting.default, &mut values, authority(&catalog)).unwrap(), setting.default);
    }
}

#[test]
fn values_are_normalised_or_refused() {
    let cases = [
        ("statement_timeout", "120000", Ok("2min")),
        ("statement_timeout", "1.5 s", Ok("1500ms")),
        ("statement_timeout", "-1", Err("22023")),
        ("statement_timeout", "5 weeks", Err("22023")),
        ("datestyle", "german", Ok("German, DMY")),
        ("datestyle", "ymd", Ok("ISO, YMD")),
        ("datestyle", "iso, sql", Err("22023")),
        ("timezone", "america/lima", Ok("America/Lima")),
        ("timezone", "-7", Ok("<-07>+07")),
        ("timezone", "INTERVAL '05:30'", Ok("<+05:30>-05:30")),
        ("timezone", "1e9", Err("22023")),
        ("client_encoding", "'utf-8'", Ok("UTF8")),
        ("client_encoding", "LATIN1", Err("0A000")),
        ("standard_conforming_strings", "off", Err("0A000")),
        ("default_transaction_isolation", "SERIALIZABLE", Err("0A000")),
        ("search_path", "a,,b", Err("22023")),
        ("default_text_search_config", "english", Err("0A000")),
        ("application_name", "é\n", Ok("\\xc3\\xa9\\x0a")),
        ("server_version", "1", Err("55P02")),
        ("fulmar.typo", "on", Err("42704")),
        ("App.Tenant", "7", Ok("7")),
    ];
    for (name, text, expected) in cases {
        let mut settings = starting_with(&[]);
        let outcome = set(&mut settings, name, text, false).map_err(|error| error.state().code());
        assert_eq!(outcome.map(|()| settings.values().get(name).unwrap()), expected, "{name} = {text}");
    }
}

#[test]
fn a_commit_keeps_set_and_drops_set_local() {
    let mut settings = starting_with(&[("application_name".into(), "initial".into())]);
    settings.take_changes();
    set(&mut settings, "application_name", "kept", false).unwrap();
    set(&mut settings, "application_name", "local", true).unwrap();
    set(&mut settings, "default_transaction_read_only", "on", false).unwrap();
    assert!(!settings.values().read_only);
    settings.end_transaction(true);
    assert!(settings.values().read_only);
    let changes = [("application_name", "kept".to_owned()), ("default_transaction_read_only", "on".to_owned())];
    assert_eq!(settings.take_changes(), changes);

    settings.reset_all().unwrap();
    assert_eq!(settings.values().get("application_name"), Some("initial"));
    settings.end_transaction(false);
    assert_eq!(settings.values().get("application_name"), Some("kept"));
    assert_eq!(settings.take_changes(), []);
}
