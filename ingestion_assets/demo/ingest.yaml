# The demo's config. Every supplier here is a simulator on this machine, and every product is invented.
# The demo writes this file anew each time it starts.
timezone: Europe/Moscow
sources:
  demo_iek:
    connector: iek
    description: "**Demo.** A simulator of IEK's API, with invented goods and some faults."
    base_url: SIMULATORS/iek
    credentials:
      main: {login: demo-login, password: demo-password}
    catalog: {cron: "0 * * * *"}
    commerce: {cron: "*/10 * * * *"}

  demo_cables:
    connector: rest
    description: "**Demo.** A simulated supplier with two accounts, and a few prices that belong in quarantine."
    base_url: SIMULATORS/cables
    auth: {type: query, name: api_key}
    credentials:
      moscow: {token: demo-key-moscow}
      ural: {token: demo-key-ural}
    catalog:
      cron: "20 * * * *"
      path: /products
      records: items
      cursor: {kind: page_offset, param: page, total: total}
      fields: &product {sku: code, name: title, brand: maker.name, article: maker.article, barcode: ean, unit: unit}
    commerce:
      cron: "3-59/10 * * * *"
      needs_catalog: true
      path: /offers
      records: "@"
      cursor: {kind: opaque}
      currency: RUB
      vat_included: true
      fields: &offer {sku: code, price: price, quantity: stock, unit: unit}

  demo_lighting:
    connector: rest
    description: "**Demo.** A simulated supplier that lists its changes, so only the first sweep is a full one."
    base_url: SIMULATORS/lighting
    auth: {type: bearer}
    credentials:
      main: {token: demo-token}
    catalog:
      cron: "40 * * * *"
      path: /products
      records: data
      cursor: {kind: iso_date, param: updated_since, field: updatedAt, page_param: page}
      fields: *product
    commerce:
      cron: "6-59/10 * * * *"
      path: /changes
      records: updated
      cursor: {kind: revision, param: since, revision: revision, removed: removed}
      currency: RUB
      fields: *offer
