# The demo's config. Every supplier here is a simulator on this machine, and every product is invented.
# The demo writes this file anew each time it starts.
timezone: Europe/Moscow

# A webhook that prints to the demo's terminal.
alerts:
  - json://SIMULATOR/alerts

offers:
  currency: RUB
  vat_rate: 22
  brand_aliases:
    Вольтера: [Voltera]
    ЭлектроЛад: [Elektrolad]
    Светолит: [Svetolit]

sources:
  demo_lamps:
    connector: rest
    description: "Demo: the supplier to break. Launch `demo_break_supplier`, and it goes stale within two minutes."
    base_url: http://SIMULATOR/lamps
    max_attempts: 20
    auth: {type: query, name: api_key}
    credentials:
      main: {token: demo-key-lamps}
    catalog:
      cron: "* * * * *"
      stale_threshold_seconds: 50
      path: /products
      records: items
      cursor: {kind: page_offset, param: page, total: total}
      fields: {sku: code, name: title, brand: maker.name, article: maker.article, barcode: ean, unit: unit}

  demo_etm:
    connector: etm
    description: "Demo: a simulator of ETM's API, with invented goods and some faults."
    base_url: http://SIMULATOR/etm
    warehouses: [14, 12, 16]
    product_cards: true  # Only a card gives a product's unit.
    rate_rps: 20  # The real ETM allows one request a second.
    credentials: &account
      main: {login: demo-login, password: demo-secret}
    catalog: {cron: "0 * * * *"}
    commerce: {cron: "*/10 * * * *"}

  demo_iek:
    connector: iek
    description: "Demo: a simulator of IEK's API, with invented goods and some faults."
    base_url: http://SIMULATOR/iek
    changed_since: true
    discounts: [{brand: Вольтера, percent: 15}]
    credentials: *account
    catalog: {cron: "10 * * * *"}
    commerce: {cron: "*/5 * * * *"}

  demo_systeme:
    connector: systeme
    description: "Demo: a simulator of Systeme Electric's API, with invented goods and some faults."
    base_url: http://SIMULATOR/systeme
    credentials: &key
      main: {token: demo-secret}
    catalog: {cron: "20 * * * *"}
    commerce: {cron: "*/15 * * * *"}

  demo_russvet:
    connector: russvet
    description: "Demo: a simulator of Russvet's API, with invented goods and some faults."
    base_url: http://SIMULATOR/russvet
    credentials: *account
    catalog: {cron: "30 * * * *"}
    commerce: {cron: "*/6 * * * *"}

  demo_dkc:
    connector: dkc
    description: "Demo: a simulator of DKC's API, with invented goods and some faults."
    base_url: http://SIMULATOR/dkc
    credentials: *key
    catalog: {cron: "40 * * * *"}
    commerce: {cron: "*/4 * * * *"}

  demo_cables:
    connector: rest
    description: "Demo: a simulated supplier declared in YAML alone, with a price that belongs in quarantine."
    base_url: http://SIMULATOR/cables
    auth: {type: query, name: api_key}
    credentials:
      moscow: {token: demo-key-moscow}
      ural: {token: demo-key-ural}
    catalog:
      cron: "50 * * * *"
      path: /products
      records: items
      cursor: {kind: page_offset, param: page, total: total}
      fields: {sku: code, name: title, brand: maker.name, article: maker.article, barcode: ean, unit: unit}
    commerce:
      cron: "*/12 * * * *"
      path: /offers
      records: "@"
      cursor: {kind: opaque}
      currency: RUB
      vat_included: true
      fields: {sku: code, price: price, quantity: stock, unit: unit}

  demo_sheet:
    connector: file
    description: "Demo: a simulated supplier with a workbook and no API. Launch `demo_send_bad_prices`, and its next sweep is held."
    url: http://SIMULATOR/sheet/price.xlsx
    max_file_age_days: 1
    catalog:
      cron: "55 * * * *"
      fields: {sku: Артикул, article: Артикул, name: Наименование, brand: Бренд, unit: Ед. изм.}
    commerce:
      cron: "*/2 * * * *"
      currency: RUB
      vat_included: true
      fields:
        sku: Артикул
        price: Цена с НДС, руб.
        quantity: {Москва: Москва, Екатеринбург: Екатеринбург}
        unit: Ед. изм.

marking:
  description: "Demo: a simulator of the Chestny ZNAK registry, with invented codes. A day here lasts two minutes."
  base_url: http://SIMULATOR/registry
  auth: {type: token, token: demo-secret}
  drop_folder: drop
