# yaml-language-server: $schema=ingest.schema.json
# Each source becomes two Dagster assets, <source>/catalog and <source>/commerce.
# Uncomment an example and edit it. `ingest preview SOURCE` tries it without storing anything.
# "${NAME}" comes from the environment, or from a .env file beside this one.

timezone: Europe/Moscow                # for cron, and for suppliers' dates that name no zone

# Who is told when data is late or something is down. `ingest alerts test` sends a sample.
# alerts: ["${ALERT_URL}"]             # Apprise URLs, such as tgram://BOT_TOKEN/CHAT_ID or jsons://HOST/PATH

# For a spreadsheet, a CSV or an XML feed, `ingest add NAME FILE_OR_URL --write` writes the source for you.
sources:
  # iek:
  #   connector: iek                   # also etm and russvet; dkc and systeme take {token: ...}
  #   credentials:                     # one partition each
  #     main: {login: "${IEK_LOGIN}", password: "${IEK_PASSWORD}"}
  #   catalog: {cron: "0 2 * * *"}     # without cron, a sweep runs only on demand
  #   commerce: {cron: "0 * * * *"}

  # acme:
  #   connector: rest                  # any JSON API
  #   base_url: https://api.acme.example/v1
  #   rate_rps: 5
  #   auth: {type: bearer}             # none, basic, bearer, header, query, login or oauth2
  #   credentials:
  #     main: {token: "${ACME_TOKEN}"}
  #   catalog:
  #     cron: "0 3 * * *"
  #     path: /products
  #     params: {per_page: 500}
  #     records: items                 # JMESPath, like the fields; "@" for a bare array
  #     cursor: {kind: page_offset, param: page}
  #     # cursor: {kind: page_offset, offset_param: offset, total: meta.total}
  #     # cursor: {kind: opaque, next: meta.next, param: cursor}
  #     # cursor: {kind: iso_date, param: updated_since, field: updatedAt, page_param: page}
  #     # cursor: {kind: revision, param: since, revision: revision, removed: removed}
  #     fields: {sku: art, name: title, brand: maker.name}
  #     ignore: [fetched_at]           # volatile fields, kept out of attributes and history
  #   commerce:
  #     cron: "30 * * * *"
  #     path: /offers
  #     records: "@"
  #     cursor: {kind: opaque}         # follows the Link header
  #     currency: RUB
  #     fields: {sku: art, price: price, quantity: stock}

# Chestny ZNAK marking codes, rechecked daily. Add codes with `ingest codes import FILE`.
# marking:
#   auth: {type: token, token: "${CRPT_TOKEN}"}   # lasts 10 hours; gateway and signer renew themselves
#   drop_folder: incoming                         # files left here are imported
