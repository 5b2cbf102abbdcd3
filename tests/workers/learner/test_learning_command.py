from workers.commands.learning import print_learning
from workers.store.learning import Learning, NewClass


def test_one_verdict_is_singular(capsys):
    state = Learning(new_classes=[NewClass("游戏", 1, "it needs 5 verdicts to be learned")])
    print_learning(state, "main", running=True, decisions=3)
    assert "Class 游戏 (1 verdict) is not served" in capsys.readouterr().out
