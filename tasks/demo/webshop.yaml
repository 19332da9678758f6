tierflow: 1
workspace: webshop
name: Web shop (demo)
timezone: Europe/Berlin
mode: dev_prod
datasets:
  - {code: orders, columns: {id: integer, day: date, product: integer, quantity: integer, status: text}, key: [id]}
  - {code: products, columns: {product: integer, name: text, category: text, price: "numeric(8,2)"}, key: [product]}
  - {code: paid_orders, columns: {order_id: integer, day: date, product: integer, quantity: integer}, key: [order_id]}
  - code: daily_sales
    columns: {day: date, category: text, orders: integer, revenue: "numeric(12,2)"}
    key: [day, category]
dtps:
  - code: daily_sales
    description: Loads a price list and a day's orders, and sums the sales
    parameters:
      day: {default: "${yyyy-MM-dd}", type: date}
    schedule: {cron: "30 5 * * *"}
    activities:
      - code: load_prices
        description: From an uploaded file, by column name
        target: products
        empty: true
        loadings: [{file: price_list}]
      - code: load_orders
        description: From a dataset, with a mapping and a filter
        target: paid_orders
        slice: day = '${day}'
        empty: true
        loadings:
          - dataset: orders
            where: day = '${day}' and status = 'paid'
            columns: {order_id: id, day: day, product: product, quantity: quantity}
      - code: sum_sales
        description: Orders and revenue by category
        level: 2
        target: daily_sales
        slice: day = '${day}'
        empty: true
        update_reporting: true
        operations:
          - insert: |
              select o.day, p.category, count(*) as orders, sum(o.quantity * p.price) as revenue
              from paid_orders o
              join products p using (product)
              where o.day = '${day}'
              group by 1, 2
