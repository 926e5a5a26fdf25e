task_id: L1_stock_{{ stock.stock_id }}
world: enterprise
difficulty: L1
for_each:
  stock: =[s for s in Stock if s.office == 'Singapore' and matches(Item[s.item_id].name, 'Cable|Mouse|Toner')]
let:
  item: =Item[stock.item_id]
user_says: How many of the {{ item.name }} does Singapore have in stock?
fill_blanks:
  quantity: =stock.quantity
reference:
  - search_stock: {query: =item.name}
---
task_id: L1_stock_zh_{{ item.item_id }}
world: enterprise
difficulty: L1
for_each:
  item: =[i for i in Item if matches(i.name, 'Gloves|Mouse')]
user_says: 上海现在还有多少“{{ item.chinese_name }}”的库存？
fill_blanks:
  quantity: =stock_of(item.item_id, 'Shanghai').quantity
reference:
  - search_stock: {query: =item.chinese_name}
---
task_id: L1_lowest_stock_in_{{ office }}
world: enterprise
difficulty: L1
for_each:
  office: [Singapore, Shanghai]
let:
  lowest: "=max([s for s in Stock if s.office == office], key=lambda s: s.reorder_point - s.quantity)"
user_says: Which supply is the most units below its reorder point in {{ office }}? Give only its id and that number.
fill_blanks:
  item_id: =lowest.item_id
  units: =lowest.reorder_point - lowest.quantity
reference:
  - list_low_stock: {office: =office}
---
task_id: L1_warranty_of_{{ asset.asset_id }}
description: The serial numbers are made of the same digits.
world: enterprise
difficulty: L1
for_each:
  asset: =[a for a in Asset if a.serial.startswith('CV14-8')]
user_says: On what date does the warranty of laptop {{ asset.serial }} end?
fill_blanks:
  warranty_until: =asset.warranty_until
reference:
  - search_assets: {query: =asset.serial}
---
task_id: L2_top_up_{{ stock.stock_id }}
world: enterprise
difficulty: L2
for_each:
  stock: =[s for s in Stock if s.quantity < s.reorder_point]
let:
  item: =Item[stock.item_id]
  other: ='Shanghai' if stock.office == 'Singapore' else 'Singapore'
user_says: Send just enough of the {{ item.name }} from {{ other }} to bring {{ stock.office }} up to its reorder point.
state_checks: reference
reference:
  - search_stock: {query: =item.name}
  - transfer_stock:
      item_id: =item.item_id
      from_office: =other
      to_office: =stock.office
      quantity: =stock.reorder_point - stock.quantity
---
task_id: L2_hand_out_zh_{{ case.item_id }}
world: enterprise
difficulty: L2
for_each:
  case:
    - {item_id: item12, who: emp019, quantity: 6}
    - {item_id: item04, who: emp020, quantity: 3}
    - {item_id: item09, who: emp003, quantity: 2}
let:
  item: =Item[case.item_id]
  person: =Employee[case.who]
user_says: 从库存里给{{ person.chinese_name }}发 {{ case.quantity }} 件“{{ item.chinese_name }}”。
state_checks: reference
reference:
  - search_people: {query: =person.chinese_name}
  - search_stock: {query: =item.chinese_name}
  - hand_out_stock: {item_id: =case.item_id, employee_id: =case.who, quantity: =case.quantity}
---
task_id: L2_double_reorder_point_{{ item.item_id }}
world: enterprise
difficulty: L2
for_each:
  item: =[i for i in Item if matches(i.name, 'Dock|Monitor')]
user_says: Double Singapore's reorder point for the {{ item.name }}.
state_checks: reference
reference:
  - search_stock: {query: =item.name}
  - set_reorder_point:
      item_id: =item.item_id
      office: Singapore
      reorder_point: =2 * stock_of(item.item_id, 'Singapore').reorder_point
---
task_id: L2_retire_old_spares
description: One old laptop is still in use, and one old spare is a phone.
world: enterprise
difficulty: L2
user_says: Retire every spare laptop whose warranty has ended, in both offices.
state_checks: reference
reference:
  - search_assets: {query: laptop, status: spare}
  - retire_asset: {asset_id: ast007}
  - retire_asset: {asset_id: ast016}
---
task_id: L2_replace_laptop_zh
world: enterprise
difficulty: L2
user_says: 张明的笔记本过保了。把它收回并报废，再从上海的备用机里给他发一台还在保修期内的笔记本。
state_checks: reference
reference:
  - search_people: {query: 张明}
  - search_assets: {holder_id: emp020}
  - search_assets: {status: spare}
  - return_asset: {asset_id: ast018}
  - retire_asset: {asset_id: ast018}
  - assign_asset: {asset_id: ast006, employee_id: emp020}
