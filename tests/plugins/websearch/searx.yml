# The keys that Debian's searx cannot start without. No engine here goes online.
engines:
  - name: docs
    shortcut: d
    engine: sqlite
    categories: general
    database: $database
    query_str: SELECT * FROM docs WHERE instr(content, :query)
server:
  bind_address: 127.0.0.1
  port: $port
  secret_key: test
  base_url: false
  image_proxy: false
  default_http_headers: {}
general: {instance_name: test, debug: false}
brand: {}
search: {safe_search: 0, autocomplete: "", default_lang: "", prefer_configured_language: false}
outgoing: {request_timeout: 5}
ui:
  static_path: /usr/share/python3-searx/static
  templates_path: /usr/share/python3-searx/templates
  default_theme: oscar
  default_locale: ""
locales: {en: English}
doi_resolvers: {none: ""}
default_doi_resolver: none
