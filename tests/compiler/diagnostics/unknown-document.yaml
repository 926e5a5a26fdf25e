name: t
user_says: Hello.
---
taskid: u
